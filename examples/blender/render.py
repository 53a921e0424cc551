"""Renders a ring of spheres with Cycles: on OptiX or CUDA if there is a GPU, and on the CPU otherwise."""

import argparse
import colorsys
import math
import time
from pathlib import Path

import bpy

SPHERES = 9


def choose_gpus() -> str | None:
    """Turns on the GPUs of the fastest backend that has any, and gives their description."""
    preferences = bpy.context.preferences.addons["cycles"].preferences
    for backend in ("OPTIX", "CUDA"):
        # The CPU is listed under every backend, and would only hold a GPU back.
        gpus = [device for device in preferences.get_devices_for_type(backend) if device.type == backend]
        if gpus:
            preferences.compute_device_type = backend
            for device in preferences.devices:
                device.use = device.type == backend
            return f"{', '.join(gpu.name for gpu in gpus)} with {backend}"
    return None


def paint(color: tuple[float, float, float], roughness: float, metallic: float = 0) -> None:
    material = bpy.data.materials.new("paint")
    inputs = material.node_tree.nodes["Principled BSDF"].inputs
    inputs["Base Color"].default_value = (*color, 1)
    inputs["Roughness"].default_value = roughness
    inputs["Metallic"].default_value = metallic
    bpy.context.object.data.materials.append(material)


def add_sphere(radius: float, x: float, y: float) -> None:
    bpy.ops.mesh.primitive_uv_sphere_add(segments=64, ring_count=32, radius=radius, location=(x, y, radius))
    bpy.ops.object.shade_smooth()


def build_scene() -> bpy.types.Scene:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    bpy.ops.mesh.primitive_plane_add(size=200)
    paint((0.5, 0.5, 0.5), roughness=0.6)
    add_sphere(1.2, 0, 0)
    paint((0.9, 0.9, 0.9), roughness=0.03, metallic=1)
    for index in range(SPHERES):
        turn = index / SPHERES
        add_sphere(0.5, 2.5 * math.cos(math.tau * turn), 2.5 * math.sin(math.tau * turn))
        paint(colorsys.hsv_to_rgb(turn, 0.95, 0.8), roughness=0.2)

    scene.world = bpy.data.worlds.new("sky")
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (0.2, 0.25, 0.35, 1)
    bpy.ops.object.light_add(type="SUN", rotation=(math.radians(45), 0, math.radians(-50)))
    bpy.context.object.data.energy = 3
    bpy.ops.object.camera_add(location=(0, -10, 5.2), rotation=(math.radians(64), 0, 0))
    scene.camera = bpy.context.object
    return scene


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=1280, help="in pixels, of a 16:9 picture")
    parser.add_argument("--samples", type=int, default=128, help="the most for each pixel")
    parser.add_argument("--out", type=Path, default=Path("renders/spheres.png"))
    options = parser.parse_args()

    scene = build_scene()
    # This comes second, since a new scene resets the preferences.
    gpus = choose_gpus()
    scene.render.engine = "CYCLES"
    scene.cycles.device = "GPU" if gpus else "CPU"
    scene.cycles.samples = options.samples
    scene.render.resolution_x, scene.render.resolution_y = options.width, options.width * 9 // 16
    scene.render.filepath = str(options.out.resolve())

    print(f"rendering on {gpus or 'the CPU'}", flush=True)
    began = time.monotonic()
    bpy.ops.render.render(write_still=True)
    print(f"{options.out} took {time.monotonic() - began:.1f} s")


if __name__ == "__main__":
    main()
