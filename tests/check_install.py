"""Install from a wheel, and from a git URL; then train and scan outside the checkout.

The install is read-only by then, so the compiled kernels must find a home elsewhere.
"""

import os
import site
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import samples

ROOT = Path(__file__).resolve().parents[1]
IMPORT_ALL = """
import ast, importlib.util, pathlib, texkit
for path in pathlib.Path(texkit.__file__).parent.rglob("*.py"):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        names = [a.name for a in node.names] if isinstance(node, ast.Import) else []
        for name in names + ([node.module] if isinstance(node, ast.ImportFrom) else []):
            top = name.partition(".")[0]
            assert top in ("av", "dask", "distributed") or importlib.util.find_spec(top), name
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def check(requirement, folder, *options):
    run(sys.executable, "-m", "venv", folder)
    python = next(folder.glob("*/python")) if os.name != "nt" else folder / "Scripts/python.exe"
    packages = Path(run(python, "-c", "import site; print(site.getsitepackages()[-1])").strip())
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", *options, requirement)
    if options:  # the libraries come from the environment that runs this
        (packages / "libraries.pth").write_text(site.getsitepackages()[-1])
    for package in [
        packages / "texkit",
        *(p for p in (packages / "texkit").iterdir() if p.is_dir()),
    ]:
        (package / "__pycache__").touch()  # a file in the cache's place stops even root
        package.chmod(0o555)
    where = {"cwd": folder.parent, "env": os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}}
    assert run(python, "-c", "import texkit; print(texkit.__file__)", **where).startswith(
        str(packages)
    )
    run(python.with_name("tk-train"), "arrows/train.tsv", "-o", "arrow.zarr", **where)
    rows = run(
        python.with_name("tk-scan"), "arrow.zarr", "arrows/test/00.png", **where
    ).splitlines()
    assert len(rows) == 3, rows
    run(python.with_name("tk-pyramid"), "faces-few", "-o", "faces.zarr", **where)
    if not options:  # a plain install must hold every library that the product imports
        run(python, "-c", IMPORT_ALL, **where)
        run(python.with_name("tk-normal"), "scenes", "-o", "scenes.zarr", **where)
        run(python.with_name("tk-score"), "scenes.zarr", "portrait.png", **where)
    print(f"installed from {requirement}: trains and scans")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        samples.write(folder)
        run(sys.executable, "-m", "build", "--outdir", folder, ROOT, stderr=subprocess.STDOUT)
        (wheel,) = folder.glob("*.whl")
        tops = {member.split("/")[0] for member in zipfile.ZipFile(wheel).namelist()}
        assert {top for top in tops if "dist-info" not in top} == {"texkit", "texkit_tools"}, tops
        check(wheel, folder / "wheel")
        check(f"git+{ROOT.as_uri()}", folder / "git", "--no-deps")


if __name__ == "__main__":
    main()
