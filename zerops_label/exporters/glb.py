"""Binary glTF with one named, coloured node for each part."""

import numpy as np
import trimesh
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from zerops_label.exporters.frame import Frame
from zerops_label.exporters.selection import LONE_CLASS, ExportShape
from zerops_label.exporters.source import read_source
from zerops_label.exporters.writer import FileWriter
from zerops_label.report.palette import part_colours
from zerops_label.shapes.shape import Mesh, Shape


class GlbWriter(FileWriter):
    def encode(self, shape: ExportShape) -> bytes:
        labelled, source = shape.labelled, read_source(self.run, shape)
        frame = Frame.near_input(labelled.segmentation)
        # The vertices keep the input's axes. Each node undoes the shift, and turns y up as glTF asks.
        placing = np.eye(4)
        placing[:3, :3], placing[:3, 3] = frame.turn.T, frame.origin @ frame.turn

        instance, names = labelled.instance_seg, labelled.instance_name
        order = instance.astype(np.int16).argsort(kind="stable")
        unplaced, *members = np.split(order, np.bincount(instance + 1).cumsum()[:-1])
        if len(unplaced):
            shape.remarks.append("has places that are ground or not finite, which are left out")
        scene = trimesh.Scene()
        for part, colour in enumerate(_linear(part_colours(np.arange(len(members))))):
            if len(members[part]):
                node = f"{names[part] or LONE_CLASS}_{part}"
                about = {
                    "part": part,
                    "name": names[part],
                    "confidence": float(labelled.instance_score[part]),
                }
                geometry = _geometry(source, members[part], frame.origin, colour, node)
                scene.add_geometry(geometry, node, node, transform=placing, metadata=about)
        return trimesh.exchange.gltf.export_glb(scene)


def _geometry(
    source: Shape, members: np.ndarray, origin: np.ndarray, colour: np.ndarray, name: str
) -> trimesh.Trimesh | trimesh.PointCloud:
    if not isinstance(source, Mesh):
        return trimesh.PointCloud(source.points[members] - origin, colors=colour)
    used, corners = np.unique(source.faces[members], return_inverse=True)
    # A part is an open piece of surface, so it must show from behind too.
    material = PBRMaterial(
        name, baseColorFactor=colour, metallicFactor=0, roughnessFactor=0.7, doubleSided=True
    )
    return trimesh.Trimesh(
        source.vertices[used] - origin,
        corners.reshape(-1, 3),
        visual=TextureVisuals(material=material),
        process=False,
    )


def _linear(srgb: np.ndarray) -> np.ndarray:
    """[P, 3] uint8 -> [P, 4] uint8, opaque, as glTF has colours."""
    return trimesh.visual.color.to_rgba(trimesh.visual.color.srgb_to_linear(srgb / 255))
