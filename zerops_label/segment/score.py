"""How likely each group is to be a whole part."""

import torch
import torch.nn.functional as F

from zerops_label.segment.agreement import MaskMatcher
from zerops_label.shapes.graph import SuperpointGraph

_CONFIRMING_IOU = 0.6
_USUAL_VIEWS = 20  # the count of agreeing views is scaled to this many, for which the weights were chosen
_FULL_CONTRAST = 0.25  # distance in RGB


def score_groups(
    members: torch.Tensor, matcher: MaskMatcher, graph: SuperpointGraph, directions: torch.Tensor
) -> torch.Tensor:
    """[G] in 0..1, for members [G, S] and the unit vectors towards the cameras [V, 3].

    A part is found by many views, with masks that SAM is sure of. It joins the rest along a short border,
    in a hollow or at a change of colour; a border along a ridge only sets off one face of a box.
    """
    matches = matcher.match(members)
    views = matches.agreeing(_CONFIRMING_IOU).sum(dim=1) * (_USUAL_VIEWS / len(directions))
    closeness = matches.share * matches.iou**4
    quality = (closeness * matcher.proposals.quality[matches.mask]).sum(dim=1) / closeness.sum(dim=1).clamp(
        min=1e-9
    )

    centres, contrast, normals, (first, second), contact = (
        torch.as_tensor(array, device=members.device)
        for array in (graph.centres, graph.contrast, graph.normals, graph.edges, graph.contact)
    )
    # A surface faces the cameras that see it.
    normals = normals * ((matcher.proposals.pixels.T @ directions) * normals).sum(dim=1, keepdim=True).sign()
    bend = ((normals[first] - normals[second]) * F.normalize(centres[first] - centres[second])).sum(dim=1)
    traits = torch.stack([bend, -bend, contrast / _FULL_CONTRAST], dim=1).clamp(0, 1)
    border = (members[:, first] != members[:, second]) * contact
    length = border.sum(dim=1) + 1
    ridge, hollow, colour_change = (border @ traits).T / length
    raggedness = torch.log1p(length / (members @ matcher.area).sqrt())

    evidence = 1.4 * torch.log1p(views) + 3.5 * quality + 2 * hollow + colour_change
    return torch.sigmoid(evidence - 2.5 * ridge - 0.8 * raggedness - 5.2)
