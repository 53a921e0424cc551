# A picture from Blender's Cycles. Add a `machine` with an RTX card, or the cheapest machine may render it on its CPU.
# Blender's own build for Python is used, since Debian's has no OptiX.
image: docker.io/library/python:3.11-slim
hours: 1
# OptiX is among the driver's graphics libraries. Without them, Cycles falls back to CUDA.
graphics: true
workdir: /work
inputs: [render.py]
# Blender links to these libraries even when it opens no window.
command: |
  set -e
  apt-get update -qq
  apt-get install -qq --no-install-recommends libgl1 libsm6 libxfixes3 libxi6 libxkbcommon0 libxrender1 >/dev/null
  python -m pip install --quiet --no-cache-dir --root-user-action=ignore bpy==5.0.1
  exec python render.py --width 1280 --samples 128
env:
  DEBIAN_FRONTEND: noninteractive
outputs: [renders]
