"""The examples as files: textured GLB meshes and coloured PLY clouds."""

import io
import json
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from zerops_label.examples import chairs
from zerops_label.examples.clouds import ExampleCloud, sample_cloud
from zerops_label.examples.materials import texture_coordinates
from zerops_label.examples.objects import Example, build_examples
from zerops_label.examples.solids import joined_surface


def write_examples(folder: Path) -> Path:
    """Write `<Category>/<name>.<suffix>` for each example, and return the parts.json beside them."""
    examples = build_examples()
    for example in examples:
        content = _mesh_file(example) if example.suffix == ".glb" else _cloud_file(sample_cloud(example))
        _write_if_changed(folder / example.category / f"{example.name}{example.suffix}", content)
    parts_file = folder / "parts.json"
    names = {example.category: example.part_names for example in examples}
    _write_if_changed(parts_file, json.dumps(names, indent=2).encode() + b"\n")
    return parts_file


def write_chairs(folder: Path, numbers: range) -> None:
    """As a labelled folder: `Chair/<number>/` with pc.ply and label.npz, and parts.json."""
    for number in numbers:
        cloud, labels = sample_cloud(chairs.random_chair(number), chairs.PART_NAMES), io.BytesIO()
        np.savez_compressed(labels, semantic_seg=cloud.semantic_seg, instance_seg=cloud.instance_seg)
        _write_if_changed(folder / cloud.category / f"{number:04d}" / "pc.ply", _cloud_file(cloud))
        _write_if_changed(folder / cloud.category / f"{number:04d}" / "label.npz", labels.getvalue())
    _write_if_changed(
        folder / "parts.json", json.dumps({chairs.CATEGORY: chairs.PART_NAMES}).encode() + b"\n"
    )


def _cloud_file(cloud: ExampleCloud) -> bytes:
    return trimesh.PointCloud(cloud.points, cloud.colours).export(file_type="ply")


def _mesh_file(example: Example) -> bytes:
    scene = trimesh.Scene()
    for material in dict.fromkeys(part.material for part in example.parts):
        parts = [part for part in example.parts if part.material == material]
        surface = joined_surface([solid for part in parts for solid in part.solids])
        finish = PBRMaterial(baseColorTexture=Image.fromarray(material.texture()), metallicFactor=0.0)
        surface.visual = TextureVisuals(texture_coordinates(surface.vertices), finish)
        scene.add_geometry(surface, geom_name=f"surface{len(scene.geometry)}")
    return trimesh.exchange.gltf.export_glb(scene)


def _write_if_changed(path: Path, content: bytes) -> None:
    # An untouched file keeps its time stamp, so a second demo finds its work done.
    if not (path.is_file() and path.read_bytes() == content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
