import base64
import json

import numpy as np
import pytest
import trimesh

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers import read_shape

TRIANGLE = np.eye(3)


def triangles(mesh):
    return mesh.vertices[mesh.faces]


def test_nodes_come_depth_first_with_their_transforms(read, glb):
    small = {"attributes": {"POSITION": glb.accessor(TRIANGLE / 2)}}
    nodes = [
        {"mesh": 0, "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 5648349.895, 0, 0, 1]},
        {"mesh": 0, "rotation": [0, 0, 0.5**0.5, 0.5**0.5], "scale": [2, 1, 1]},
        {"mesh": 0, "translation": [0, 0, 10], "children": [1]},
        {"mesh": 0},
    ]
    mesh = read(
        "a.glb",
        glb.build(glb.triangle(), small, nodes=nodes, scene=1, scenes=[{"nodes": [3]}, {"nodes": [2, 0]}]),
    )
    turned = np.array([[0, 2, 0], [-1, 0, 0], [0, 0, 1]])
    placed = [(TRIANGLE, [0, 0, 10]), (turned, [0, 0, 10]), (TRIANGLE, [5648349.895, 0, 0])]
    expected = [corners * size + offset for corners, offset in placed for size in (1, 0.5)]
    np.testing.assert_allclose(triangles(mesh), expected, rtol=0, atol=1e-8)
    assert (mesh.up, mesh.colour_at) == ("y", None)


@pytest.mark.parametrize(
    ("primitive", "accessor", "cause"),
    [
        ({"mode": 6}, {}, "triangle fans"),
        ({}, {"sparse": {}}, "sparse accessors"),
        ({}, {"count": 10**9}, "more than the limit"),
    ],
)
def test_what_would_be_misread_is_refused(read, glb, primitive, accessor, cause):
    primitive = primitive | {"attributes": {"POSITION": glb.accessor(TRIANGLE, **accessor)}}
    with pytest.raises(ShapeError, match=cause):
        read("a.glb", glb.build(primitive, nodes=[{"mesh": 0}]))


@pytest.mark.parametrize("copies", [1, 2])
def test_a_rigged_mesh_follows_its_joints_and_not_its_node(read, glb, copies):
    def shift(x):
        return [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, x, 0, 0, 1]

    primitive = glb.triangle(
        JOINTS_0=glb.accessor([[0, 1, 0, 0]] * 3, "u1"),
        WEIGHTS_0=glb.accessor([[255, 0, 0, 0], [0, 255, 0, 0], [51, 204, 0, 0]], "u1", normalized=True),
    )
    skin = {"joints": [1, 2], "inverseBindMatrices": glb.accessor([shift(-1), shift(-3)])}

    def rigged(elbow, skin=skin):
        nodes = [
            {"mesh": 0, "skin": 0, "translation": [0, 99, 0]},
            {"translation": [1, 0, 0], "children": [2]},
            {"translation": elbow},
        ]
        return triangles(read("a.glb", glb.build(*[primitive] * copies, nodes=nodes, skins=[skin])))

    np.testing.assert_allclose(rigged([2, 0, 0]), [TRIANGLE] * copies, atol=1e-6)
    bent = TRIANGLE + np.outer([0, 1, 0.8], [0, 0, 5])
    np.testing.assert_allclose(rigged([2, 0, 5]), [bent] * copies, atol=1e-6)
    np.testing.assert_allclose(rigged([0, 0, 0], {"joints": [1, 2]}), [TRIANGLE + np.eye(3)[0]] * copies)
    with pytest.raises(ShapeError, match="joint of its skin is not in the scene"):
        rigged([0, 0, 0], {"joints": [1, 7]})


def test_cameras_lines_and_names_do_not_hide_a_node(read, glb):
    nodes = [
        {"name": "world", "camera": 0, "mesh": 0, "translation": [1, 1, 1], "children": [2, 1]},
        {"name": "twin", "mesh": 0},
        {"name": "twin", "mesh": 1, "translation": [2, 2, 2], "children": [3]},
        {"mesh": 0},
    ]
    meshes = [{"primitives": [glb.triangle() | {"mode": mode}]} for mode in (4, 3)]
    cameras = [{"type": "perspective", "perspective": {"yfov": 1, "znear": 1, "aspectRatio": 1}}]
    mesh = read("a.glb", glb.build(nodes=nodes, meshes=meshes, cameras=cameras))
    np.testing.assert_array_equal(triangles(mesh), [TRIANGLE + 1, TRIANGLE + 3, TRIANGLE + 1])


def test_a_mirrored_copy_still_faces_outwards(read, glb):
    mesh = read("a.glb", glb.build(glb.triangle(), nodes=[{"mesh": 0}, {"mesh": 0, "scale": [-1, 1, 1]}]))
    assert mesh.faces.tolist() == [[0, 1, 2], [3, 5, 4]]


def test_gpu_instances_are_placed_as_child_nodes_would_be(read, glb):
    tables = {
        "translation": [[0, 0, 5], [1, 2, 3]],
        "rotation": [[0, 0, 0.6, 0.8], [0, 0, 0, 1]],
        "scale": [[2, 1, 1], [1, -1, 3]],
    }
    attributes = {name.upper(): glb.accessor(np.array(table)) for name, table in tables.items()}
    parent, triangle = {"translation": [9, 0, 0], "scale": [1, 2, 1]}, glb.triangle()
    instanced = parent | {"mesh": 0, "extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}}}
    children = [{"mesh": 0} | {name: table[row] for name, table in tables.items()} for row in (0, 1)]
    first, second = (
        triangles(read("a.glb", glb.build(triangle, nodes=nodes, scenes=[{"nodes": [0]}])))
        for nodes in ([instanced], [parent | {"children": [1, 2]}, *children])
    )
    assert len(first) == 2
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_strips_count_and_lines_and_points_do_not(read, glb):
    shared = {"attributes": {"POSITION": glb.accessor(np.eye(4, 3))}}
    mesh = read("a.glb", glb.build(*(shared | {"mode": mode} for mode in (5, 1, 0, 5))))
    assert mesh.faces.tolist() == [[0, 1, 2], [3, 2, 1], [4, 5, 6], [7, 6, 5]]


def test_quantised_and_interleaved_positions(read, glb):
    view = glb.view((np.eye(3, 4) * -32767).astype("i2").tobytes(), byteStride=8)
    position = glb.accessor(TRIANGLE, "i2", bufferView=view, normalized=True)
    assert np.array_equal(
        read("a.glb", glb.build({"attributes": {"POSITION": position}})).vertices, -TRIANGLE
    )


def test_a_texture_is_read_only_from_among_the_inputs(write, read, glb, png, face_colours, caplog):
    primitive = glb.triangle(TEXCOORD_0=glb.accessor([[0.2, 0.2]] * 3)) | {"material": 0}
    materials = [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}]

    def with_image(uri):
        fields = {"materials": materials, "textures": [{"source": 0}], "images": [{"uri": uri}]}
        return read("inputs/a.glb", glb.build(primitive, **fields))

    write("inputs/inside.png", png)
    outside = write("outside.png", png)
    assert face_colours(with_image("inside.png")) == [[255, 0, 0]]
    for uri in ("../outside.png", str(outside), outside.as_uri(), "gone.png"):
        assert with_image(uri).colour_at is None
    assert "among the inputs" in caplog.text


def test_colours_from_factors_textures_and_vertices(read, glb, png, face_colours):
    uv = glb.accessor([[0.2, 0.2]] * 3)
    shifted = {"index": 0, "texCoord": 1, "extensions": {"KHR_texture_transform": {"offset": [0, 0.5]}}}
    materials = [
        {"pbrMetallicRoughness": {"baseColorFactor": [1, 0.2158, 0, 1]}},
        {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}},
        {"extensions": {"KHR_materials_pbrSpecularGlossiness": {"diffuseTexture": shifted}}},
    ]
    primitives = [
        glb.triangle(**{name: uv}) | {"material": n}
        for n, name in enumerate(["_", "TEXCOORD_0", "TEXCOORD_1"])
    ]
    tinted = glb.triangle(COLOR_0=glb.accessor([[0, 65535, 0, 0]] * 3, "u2", normalized=True))
    images = [{"bufferView": glb.view(png)}]
    content = glb.build(*primitives, tinted, materials=materials, textures=[{"source": 0}], images=images)
    assert face_colours(read("a.glb", content)) == [[255, 128, 0], [255, 0, 0], [0, 0, 255], [0, 255, 0]]


def test_points_alone_are_a_cloud(read, glb):
    cloud = read("a.glb", glb.build(glb.triangle(COLOR_0=glb.accessor(TRIANGLE)) | {"mode": 0}))
    assert np.array_equal(cloud.points, TRIANGLE)
    assert np.array_equal(cloud.colours, TRIANGLE * 255)


def test_gltf_buffers_are_embedded_or_among_the_inputs(write, read, glb):
    content = glb.json | {"meshes": [{"primitives": [glb.triangle()]}]}

    def with_buffer(uri):
        return read("inputs/a.gltf", json.dumps(content | {"buffers": [{"uri": uri}]}))

    write("inputs/my data.bin", glb.data)
    write("outside.bin", glb.data)
    for uri in (
        "my%20data.bin",
        "data:application/octet-stream;base64," + base64.b64encode(glb.data).decode(),
    ):
        assert np.array_equal(with_buffer(uri).vertices, TRIANGLE)
    with pytest.raises(ShapeError, match="outside the inputs"):
        with_buffer("../outside.bin")


def test_draco(read):
    box = trimesh.creation.box([1, 2, 3])
    content = trimesh.exchange.gltf.export_glb(trimesh.Scene(box), extension_draco=True)
    assert b"KHR_draco_mesh_compression" in content
    mesh = read("a.glb", content)
    assert len(mesh.faces) == 12
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).volume == pytest.approx(6, rel=0.01)
    with pytest.raises(ShapeError, match="Draco data is damaged"):
        read("a.glb", content.replace(b"DRACO", b"DRACU"))


def test_a_cycle_of_nodes_is_refused(read, glb):
    with pytest.raises(ShapeError, match="own ancestor"):
        read(
            "a.glb", glb.build(glb.triangle(), nodes=[{"mesh": 0, "children": [0]}], scenes=[{"nodes": [0]}])
        )


def test_instances_count_towards_the_limit(read, glb):
    primitive = glb.triangle() | {"indices": glb.accessor([0, 1, 2] * 30_000, "u1")}
    with pytest.raises(ShapeError, match="30,000,000 triangles is more than the limit"):
        read("a.glb", glb.build(primitive, nodes=[{"mesh": 0}] * 1000))


def test_a_real_scene_agrees_with_trimesh(shared_data):
    path = shared_data / "formats" / "CesiumMilkTruck.glb"
    ours, theirs = triangles(read_shape(path)), trimesh.load_scene(path, process=False).triangles
    np.testing.assert_allclose(
        np.sort(ours.reshape(-1, 9), axis=0), np.sort(theirs.reshape(-1, 9), axis=0), atol=1e-5
    )
