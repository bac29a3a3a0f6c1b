"""The glTF tree that trimesh is given. What it would silently skip or misread is refused or rewritten."""

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.gltf.document import OWN_BUFFER, Json
from zerops_label.shapes.readers.gltf.instances import instance_accessors
from zerops_label.shapes.readers.gltf.materials import base_colour, uv_attribute
from zerops_label.shapes.readers.limits import check_points, check_triangles

# trimesh hands back attributes whose names begin with "_" as they are stored.
TINT, UV, JOINTS, WEIGHTS = "_TINT", "_UV", "_JOINTS", "_WEIGHTS"
_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_PLACEMENT = ("matrix", "translation", "rotation", "scale")


def make_request(tree: Json) -> Json:
    for view in tree.get("bufferViews", []):
        _refuse(any("meshopt" in name for name in view.get("extensions", {})), "meshopt compression")
    meshes = [
        {"primitives": [_primitive(tree, json) for json in mesh.get("primitives", []) if _is_shown(json)]}
        for mesh in tree.get("meshes", [])
    ]
    nodes = tree.get("nodes") or [{"mesh": index} for index in range(len(meshes))]
    if tree.get("scenes"):
        roots = tree["scenes"][tree.get("scene", 0)].get("nodes", [])
    else:
        roots = sorted(set(range(len(nodes))).difference(*(node.get("children", []) for node in nodes)))
    # trimesh ignores skins and instances, so their tables are asked for as the points of one more mesh.
    tables = [
        _primitive(tree, {"mode": _POINTS, "attributes": {"POSITION": accessor}})
        for accessor in table_accessors(tree)
    ]
    return tree | {
        "buffers": [{"uri": OWN_BUFFER} | buffer for buffer in tree.get("buffers", [])],
        "materials": [
            {"baseColorTexture": base_colour(json)[1] or None} for json in tree.get("materials", [])
        ],
        "meshes": [*meshes, {"primitives": tables}],
        # trimesh walks with a stack, so it visits reversed lists in the file's order.
        "nodes": [_node(node, meshes) | {"children": node.get("children", [])[::-1]} for node in nodes],
        "scenes": [{"nodes": roots[::-1]}],
        "scene": 0,
    }


def table_accessors(tree: Json) -> list[int]:
    binds = [skin["inverseBindMatrices"] for skin in tree.get("skins", []) if "inverseBindMatrices" in skin]
    return binds + [index for node in tree.get("nodes", []) for index in instance_accessors(node).values()]


def _is_shown(primitive: Json) -> bool:
    _refuse(primitive.get("mode") == _FAN, "triangle fans")
    is_line = primitive.get("mode", _TRIANGLES) not in (_POINTS, _TRIANGLES, _STRIP)
    return "POSITION" in primitive["attributes"] and not is_line


def _primitive(tree: Json, primitive: Json) -> Json:
    attributes = primitive["attributes"]
    material = tree["materials"][primitive["material"]] if "material" in primitive else {}
    sources = {"POSITION": "POSITION", TINT: "COLOR_0", UV: uv_attribute(material)}
    sources |= {JOINTS: "JOINTS_0", WEIGHTS: "WEIGHTS_0"}
    used = {name: attributes[source] for name, source in sources.items() if source in attributes}
    corners = primitive.get("indices", used["POSITION"])
    check_points(tree["accessors"][used["POSITION"]]["count"])
    check_triangles(tree["accessors"][corners]["count"] // 3)
    for index in (corners, *used.values()):
        _refuse("sparse" in tree["accessors"][index], "sparse accessors")
        is_draco = "KHR_draco_mesh_compression" in primitive.get("extensions", {})
        if "bufferView" in (accessor := tree["accessors"][index]):
            if accessor["count"] > tree["bufferViews"][accessor["bufferView"]]["byteLength"]:
                raise ShapeError(f"truncated: accessors[{index}] claims more values than its buffer holds")
        elif not is_draco:
            raise ShapeError(f"accessors[{index}] has no data")
    return primitive | {"attributes": attributes | used}


def _node(node: Json, meshes: list[Json]) -> Json:
    """Without its camera, or a mesh that shows nothing: trimesh leaves such a node out of the scene."""
    kept = {key: node[key] for key in _PLACEMENT if key in node}
    if "mesh" not in node or not meshes[node["mesh"]]["primitives"]:
        return kept
    return kept | {"mesh": range(len(meshes))[node["mesh"]]}


def _refuse(is_used: bool, feature: str) -> None:
    if is_used:
        raise ShapeError(f"glTF with {feature} cannot be read; export it as plain triangle meshes")
