"""The compiled tests and examples in C, C++ and C#, and the packages that they are used from."""

import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from graphs import EXAMPLES

from benchmarks import programs

MODELS = programs.FOLDER / "models"
ROOT = EXAMPLES.parent
pytestmark = pytest.mark.skipif(not MODELS.exists(), reason="needs the programs that `make test` builds")


def run(command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **{"env": programs.environment()} | options)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    return result.stdout


def test_the_core():
    assert "PASSED" in run(programs.command("core_tests", "--gtest_brief=1"))


@pytest.mark.parametrize("tests", ["-*Faults*", pytest.param("*Faults*", marks=pytest.mark.long)])
def test_the_c_and_cpp_interfaces(device, tests):
    command = programs.command("api_tests", "--gtest_brief=1", f"--gtest_filter={tests}")
    printed = run(command, env=programs.environment() | {"ZEROBIND_TEST_DEVICE": device})
    assert "PASSED" in printed
    assert device == "cpu" or "SKIPPED" not in printed


def assert_examples_work(c_example, cpp_example, device, **options):
    assert run([c_example, MODELS / "double.onnx", device], **options) == "2 4 6 8 10 12 14 16 "
    assert run([cpp_example, MODELS / "running_total.onnx", device], **options) == "100 200 300 "


def test_the_c_and_cpp_examples(device):
    assert_examples_work(programs.FOLDER / "c_example", programs.FOLDER / "cpp_example", device)


def test_only_our_own_symbols_are_exported():
    listed = run(["nm", "--dynamic", "--defined-only", "--format=just-symbols", programs.FOLDER / "libzerobind.so"])
    header = (ROOT / "include/zerobind/zerobind.h").read_text()
    assert [name for name in listed.split() if not (name.startswith("zb_") and f" {name}(" in header)] == []
    assert len(listed.split()) == header.count("\nZB_API ")


def test_an_installed_library_is_found_by_cmake_and_by_pkg_config(tmp_path):
    run(["cmake", "--install", programs.FOLDER.parent, "--prefix", prefix := tmp_path / "prefix"])
    source = shutil.copytree(EXAMPLES, tmp_path / "source")
    [libraries] = [path.parent for path in prefix.rglob("libzerobind.so")]
    environment = programs.environment() | {
        "LD_LIBRARY_PATH": str(libraries),
        "PKG_CONFIG_PATH": f"{libraries}/pkgconfig",
    }

    run(["cmake", "-GNinja", "-S", source, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}"])
    run(["cmake", "--build", tmp_path / "build"])
    assert_examples_work(tmp_path / "build/c_example", tmp_path / "build/cpp_example", "cpu", env=environment)

    flags = [
        "-Wall",
        "-Wextra",
        "-pedantic",
        "-Werror",
        *run(["pkg-config", "--cflags", "--libs", "zerobind"], env=environment).split(),
    ]
    run(["cc", "-std=c99", source / "c/main.c", "-o", tmp_path / "c", *flags])
    run(["c++", "-std=c++20", source / "cpp/main.cpp", "-o", tmp_path / "cpp", *flags])
    assert_examples_work(tmp_path / "c", tmp_path / "cpp", "cpu", env=environment)


def test_the_csharp_interface(device):
    printed = run(programs.command("Zerobind.Tests.dll", device))
    assert " 0 failed" in printed
    assert device == "cpu" or "needs 1" not in printed


def test_a_csharp_program_may_end_with_everything_open(device):
    assert [run(programs.command("Zerobind.Tests.dll", device, "exit")) for _ in range(3)] == [""] * 3


def test_the_csharp_samples(device):
    def sample(name, model):
        return run(programs.command("Zerobind.Samples.dll", name, MODELS / model, device)).splitlines()

    assert sample("feedback", "running_total.onnx") == ["100 200 300", "200 400 600", "300 600 900"]
    assert sample("frames", "mean_color.onnx") == ["128 64 0"]


def test_a_new_project_installs_the_package_from_a_local_feed(tmp_path):
    feed, project = tmp_path / "feed", tmp_path / "project"
    environment = programs.environment() | {"NUGET_PACKAGES": str(tmp_path / "packages")}
    runtime = Path(environment.pop("ZEROBIND_ORT_LIBRARY"))
    del environment["LD_LIBRARY_PATH"]

    def dotnet(*arguments):
        return run(["dotnet", *arguments], cwd=tmp_path, env=environment)

    dotnet("pack", ROOT / "dotnet/Zerobind", "--no-build", "--output", feed)
    # It has the layout of Microsoft's package.
    with zipfile.ZipFile(feed / "Runtime.1.0.0.nupkg", "w") as package:
        package.write(runtime, "runtimes/linux-x64/native/libonnxruntime.so")
        details = "<id>Runtime</id><version>1.0.0</version><authors>tests</authors><description>ORT</description>"
        package.writestr("Runtime.nuspec", f"<package><metadata>{details}</metadata></package>")
    sources = f'<packageSources><clear /><add key="local" value="{feed}" /></packageSources>'
    (tmp_path / "nuget.config").write_text(f"<configuration>{sources}</configuration>")
    dotnet("new", "console", "--output", project, "--no-update-check")
    for name in "Zerobind", "Runtime":
        dotnet("add", project, "package", name)
    (project / "Program.cs").write_text("""
        using Zerobind;
        using var session = new Session(args[0], Device.Cpu);
        using var x = DeviceTensor.FromSpan<float>([1, 2], [2], Device.Cpu);
        using var outputs = session.Run(("x", x));
        Console.WriteLine(string.Join(' ', outputs["y"].ToArray<float>()));
        Console.WriteLine(Library.Diagnose()[0].Text);""")
    printed = dotnet("run", "--project", project, "--disable-build-servers", MODELS / "add_one.onnx").splitlines()
    assert printed[0] == "2 3"
    assert str(project) in printed[1]
