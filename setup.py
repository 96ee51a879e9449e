"""What pyproject.toml cannot say: the native extensions, and the folders that the wheel carries along."""

import shutil
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_py import build_py

SHIPPED_FOLDERS = ("dags", "sql", "iam")
NATIVE = {
    "rowferry.mysql._columns": Path("src/rowferry/mysql/native"),
    "rowferry.binlog._decoder": Path("src/rowferry/binlog/native"),
}
# Python 3.13's headers no longer add this suffix, but in 3.11 and 3.12 the plain functions refuse a "#" in a format.
SIZED_FUNCTIONS = (
    "PyArg_Parse",
    "PyArg_ParseTuple",
    "PyArg_ParseTupleAndKeywords",
    "Py_BuildValue",
    "PyObject_CallFunction",
    "PyObject_CallMethod",
)


class BuildWithShippedFolders(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        shipped = Path(self.build_lib, "rowferry", "_shipped")
        shutil.rmtree(shipped, ignore_errors=True)
        for folder in SHIPPED_FOLDERS:
            shutil.copytree(folder, shipped / folder, ignore=shutil.ignore_patterns("__pycache__"))


setup(
    cmdclass={"build_py": BuildWithShippedFolders},
    ext_modules=[
        Extension(
            name,
            sorted(map(str, folder.glob("*.c"))),
            depends=sorted(map(str, folder.glob("*.h"))),
            define_macros=[(function, f"_{function}_SizeT") for function in SIZED_FUNCTIONS],
            libraries=["dl"],
            extra_compile_args=["-fvisibility=hidden"],
            py_limited_api=True,
        )
        for name, folder in NATIVE.items()
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
