version: 1
name: test
description: The recon tools, and pytest for checks written in Python.
extends: recon
packages:
  - python3-pytest
  - python3-requests
programs: [pytest]
