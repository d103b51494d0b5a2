"""Installed, packaged and cloned copies work outside the checkout."""
import json
import os
import re
import shutil
import subprocess

import pytest
from support.heapcore import BINARY, need, need_program
from support.programs import ENV, ROOT, build

pytestmark = pytest.mark.unsanitized
FILES = ["share/man/man1/heapcore.1", "share/bash-completion/completions/heapcore", "share/zsh/site-functions/_heapcore",
         "share/doc/heapcore/docs/reference.md", "share/doc/heapcore/docs/report.png", "share/doc/heapcore/LICENSE"]


def call(*command, cwd, status=0):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=ENV, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def assert_works(prefix, folder):
    heapcore = prefix / "bin/heapcore"
    shutil.copy(build(ROOT / "tools/example/shop.c", "-g", "-O1"), folder / "shop")
    call(heapcore, "--check", "--record", "--save-core", "core", "--run", "--", "./shop", cwd=folder, status=1)
    leaks = json.loads(call(heapcore, "--json", "--leaks", "core", cwd=folder))
    assert leaks["count"] >= 998 and "shop.c" in leaks["causes"][0]["site"]
    assert str(prefix) in call(heapcore, "--list", "modules", "core", cwd=folder), "it used another recorder"
    call(heapcore, "--report", "heap.html", "core", cwd=folder)
    assert "page_cache" in call("gdb", "-nx", "-batch", "-x", prefix / "share/heapcore/heapcore.py", "-ex",
                                "heapcore explain page_cache->html", "shop", "core", cwd=folder)
    assert [name for name in FILES if not (prefix / name).is_file()] == []


def test_install(tmp_path):
    call("cmake", "--install", BINARY.parent, "--prefix", tmp_path / "a prefix", cwd=tmp_path)
    assert_works(tmp_path / "a prefix", tmp_path)


def test_tarball(tmp_path):
    call("cpack", "-G", "TGZ", "--config", BINARY.parent / "CPackConfig.cmake", cwd=tmp_path)
    tarball, = tmp_path.glob("*.tar.gz")
    call("tar", "xf", tarball, cwd=tmp_path)
    assert_works(tmp_path / tarball.name[:-len(".tar.gz")], tmp_path)


@pytest.mark.full
def test_debian_package(tmp_path):
    need_program("dpkg-shlibdeps")
    call("cpack", "-G", "DEB", "--config", BINARY.parent / "CPackConfig.cmake", cwd=tmp_path)
    package, = tmp_path.glob("heapcore_*.deb")
    depends = call("dpkg-deb", "--field", package, "Depends", cwd=tmp_path)
    for library in "libc6", "libdw1", "libelf1", "libreadline", "libzstd", "liblz4", "liblzma", "zlib1g", "libjson-c", "libcapstone":
        assert re.search(rf"(^|, ){library}", depends), depends
    call("dpkg-deb", "--extract", package, "root", cwd=tmp_path)
    assert_works(tmp_path / "root/usr", tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_from_a_clone(tmp_path, compiler):
    need_program(compiler)
    need((ROOT / ".git").exists(), "a git checkout")
    call("git", "clone", "--depth", 1, ROOT.as_uri(), "clone", cwd=tmp_path)
    call("cmake", "-S", "clone", "-B", "clone/build", f"-DCMAKE_C_COMPILER={compiler}", "-DHEAPCORE_WERROR=ON",
         f"-DCMAKE_INSTALL_PREFIX={tmp_path}/prefix", cwd=tmp_path)
    call("cmake", "--build", "clone/build", "--parallel", os.cpu_count(), "--target", "install", cwd=tmp_path)
    shutil.rmtree(tmp_path / "clone")
    assert_works(tmp_path / "prefix", tmp_path)
