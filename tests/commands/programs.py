"""Runs other programs than gpuimg."""

import os
import subprocess


def run(*command, status=0, **variables):
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=60, env=os.environ | variables
    )
    assert done.returncode == status, done.stderr
    return done.stdout.strip()
