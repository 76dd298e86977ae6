"""Renders textures, glass and a volume with Cycles: `blender_scene.py CPU|GPU OUT.npy`."""

import sys
from typing import Any

import bpy
import numpy as np


def shade(thing: Any, kind: str, output: str = "Surface") -> tuple[Any, Any]:
    """Gives it a material of one node. Returns the material's tree and that node."""
    material = bpy.data.materials.new(kind)
    thing.data.materials.clear()
    thing.data.materials.append(material)
    tree = material.node_tree
    tree.links.clear()
    node = tree.nodes.new(kind)
    tree.links.new(node.outputs[0], tree.nodes["Material Output"].inputs[output])
    return tree, node


def texture(thing: Any, kind: str) -> Any:
    tree, surface = shade(thing, "ShaderNodeBsdfPrincipled")
    node = tree.nodes.new(kind)
    tree.links.new(node.outputs["Color"], surface.inputs["Base Color"])
    return node


def build() -> None:
    texture(bpy.data.objects["Cube"], "ShaderNodeTexNoise")
    bpy.ops.mesh.primitive_plane_add(size=12, location=(0, 0, -1))
    image = bpy.data.images.new("grid", 64, 64)
    image.generated_type = "COLOR_GRID"
    texture(bpy.context.object, "ShaderNodeTexImage").image = image
    bpy.ops.mesh.primitive_uv_sphere_add(radius=0.8, location=(2, 0, 0))
    shade(bpy.context.object, "ShaderNodeBsdfGlass")
    bpy.ops.mesh.primitive_cube_add(size=1.5, location=(0, -2, 0))
    shade(bpy.context.object, "ShaderNodeVolumePrincipled", "Volume")


def use_cuda() -> None:
    preferences = bpy.context.preferences.addons["cycles"].preferences
    preferences.compute_device_type = "CUDA"
    preferences.refresh_devices()
    for each in preferences.devices:
        each.use = each.type == "CUDA"
    assert any(each.use for each in preferences.devices), "Cycles lists no CUDA device"


device, out = sys.argv[1:]
build()
if device == "GPU":
    use_cuda()
scene = bpy.context.scene
scene.render.engine = "CYCLES"
scene.render.resolution_x = scene.render.resolution_y = 96
scene.render.image_settings.file_format = "OPEN_EXR"
scene.render.filepath = out + ".exr"
scene.cycles.device, scene.cycles.samples = device, 16
scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
bpy.ops.render.render(write_still=True)
np.save(out, np.array(bpy.data.images.load(scene.render.filepath).pixels[:]).reshape(-1, 4)[:, :3])
