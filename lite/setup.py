"""signdet with the extra `pose` and without the libraries that only training needs.

An extra can only add dependencies, so the smaller install is built from this folder. It is the same
package, and takes everything from the project's own pyproject.toml.
"""

import re
import shutil
import tomllib
from pathlib import Path

from setuptools import setup

# commands/main.py tells whoever needs one of these how to get it.
FOR_TRAINING = {"onnx", "pytorch-lightning", "timm", "torch", "torchvision", "wandb"}

settings = tomllib.loads(Path("../pyproject.toml").read_text(encoding="utf-8"))
project, layout = settings["project"], settings["tool"]["setuptools"]
wanted = [one for one in project["dependencies"] if re.split("[<=>;]", one)[0] not in FOR_TRAINING]
# MediaPipe takes this along. Later versions have no build for Intel Macs, and need a compiler.
wanted.append("sentencepiece<0.2.3; sys_platform == 'darwin' and platform_machine == 'x86_64'")
source = Path("../src/signdet/__init__.py").read_text(encoding="utf-8")
for name in project["license-files"]:  # setuptools takes them only from this folder
    shutil.copy(Path("..", name), name)

setup(
    name=project["name"],
    version=re.search(r'__version__ = "(.+)"', source)[1],
    description=project["description"],
    license_expression=project["license"],
    license_files=project["license-files"],
    python_requires=project["requires-python"],
    install_requires=wanted + project["optional-dependencies"]["pose"],
    extras_require=project["optional-dependencies"],
    entry_points={"console_scripts": [f"{k} = {v}" for k, v in project["scripts"].items()]},
    packages=layout["packages"],
    package_dir={name: f"../{folder}" for name, folder in layout["package-dir"].items()},
    package_data=layout["package-data"] | {"": layout["package-data"]["*"]},
)
