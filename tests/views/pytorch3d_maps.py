"""Run by PyTorch3D's own Python: draws a job's points with its cameras, and through our back end for it."""

import runpy
import sys

import numpy as np
import torch
from pytorch3d import renderer
from pytorch3d.structures import Pointclouds

back_end, job_file, out = sys.argv[1:]
job = {name: torch.as_tensor(value) for name, value in np.load(job_file).items()}
size, maps, places = int(job["size"]), [], []
for view, (elevation, azimuth) in enumerate(job["angles"].tolist()):
    rotation, shift = renderer.look_at_view_transform(2.2, elevation, azimuth)
    camera = renderer.FoVPerspectiveCameras(R=rotation, T=shift, znear=0.01)
    settings = renderer.PointsRasterizationSettings(size, float(job["radius"][view]) * 2 / size, 1, 0)
    maps.append(renderer.PointsRasterizer(camera, settings)(Pointclouds([job["points"]])).idx[0, ..., 0])
    places.append(camera.transform_points_screen(job["points"], image_size=(size, size))[:, :2].T)
ours = runpy.run_path(back_end)["draw_discs"](job["position"], job["radius"], size)
np.savez(out, maps=torch.stack(maps), places=torch.stack(places), back_end=ours)
