# JupyterLab with PyTorch. While you are attached, open the http://127.0.0.1:8888/lab?token=... link that it prints.
# The token is new in each run, and `ionet cluster logs notebook` shows it again. Add a `machine` to choose a GPU.
# If your port 8888 is taken, another is forwarded: put that one in the link.
name: notebook
image: quay.io/jupyter/pytorch-notebook:cuda12-2026-09-29
hours: 8
idle: 1h
# The image's entrypoint prepares Conda, and runs these as the image's own user.
args:
  - start-notebook.py
  # The forward reaches the container's loopback, and Jupyter then prints no link with the container's name.
  - --ip=127.0.0.1
  # So every notebook is saved in the volume.
  - --ServerApp.root_dir=/home/jovyan/work
env:
  # The image's init is not process 1 here, and would warn of that.
  TINI_SUBREAPER: 1
ports: [8888]
volume: /home/jovyan/work
