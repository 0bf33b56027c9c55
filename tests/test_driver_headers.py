"""The runtime declares the drivers' functions itself. Each must agree with its vendor's header."""

import os
import re
import subprocess
from pathlib import Path

import pytest

SOURCES = Path(__file__).parent.parent / "src"
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))

CHECKS = """
#define FR_HAS_VENDOR_TYPES
#include "runtime/%s"
#define SAME(result, symbol, parameters) \\
  _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), result parameters), #symbol);
#define EQUAL(a, b) _Static_assert((a) == (b), #a);
#define CUDA_PAIRED(field, cuda, hip, parameters) SAME(vendor_result, cuda, parameters)
#define HIP_PAIRED(field, cuda, hip, parameters) SAME(vendor_result, hip, parameters)
"""

# The runtime passes an int for each of the first kinds of type, and a pointer for the others.
SIZES = """
EQUAL(sizeof(vendor_result), sizeof(int)) EQUAL(sizeof(vendor_device), sizeof(int))
EQUAL(sizeof(vendor_option), sizeof(int)) EQUAL(sizeof(vendor_address), sizeof(void *))
"""

PROGRAMS = {
    "cuda": f"""
#include <cuda.h>
typedef CUresult vendor_result; typedef CUdevice vendor_device; typedef CUjit_option vendor_option;
typedef CUdevice_attribute vendor_device_attribute; typedef CUdeviceptr vendor_address;
typedef CUstream vendor_stream; typedef CUevent vendor_event; typedef CUcontext vendor_context;
typedef CUmodule vendor_module; typedef CUfunction vendor_function;
typedef const void *vendor_source;
{CHECKS % "cuda_hip_calls.h"} {SIZES}
#define NUMBER(name, value, vendors) EQUAL(vendors, value)
FR_PAIRED_CALLS(CUDA_PAIRED) FR_CUDA_CALLS(SAME) FR_CUDA_NUMBERS(NUMBER)
EQUAL(CU_STREAM_DEFAULT, 0) EQUAL(CU_EVENT_DEFAULT, 0)
""",
    "hip": f"""
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
typedef hipError_t vendor_result; typedef hipDevice_t vendor_device;
typedef hipJitOption vendor_option; typedef hipDeviceptr_t vendor_address;
typedef hipStream_t vendor_stream; typedef hipEvent_t vendor_event;
typedef hipModule_t vendor_module; typedef hipFunction_t vendor_function;
typedef hipDeviceProp_t vendor_properties;
#if HIP_VERSION_MAJOR >= 7
typedef const void *vendor_source;
#else
typedef void *vendor_source;
#endif
{CHECKS % "cuda_hip_calls.h"} {SIZES}
#define NUMBER(name, value, vendors) name = value,
enum {{ FR_CUDA_NUMBERS(NUMBER) }};
FR_PAIRED_CALLS(HIP_PAIRED) FR_HIP_CALLS(SAME)
EQUAL(+hipErrorOutOfMemory, +VENDOR_OUT_OF_MEMORY) EQUAL(+hipErrorNoDevice, +VENDOR_NO_DEVICE)
EQUAL(+hipErrorInvalidDevice, +VENDOR_INVALID_DEVICE)
EQUAL(hipStreamDefault, 0) EQUAL(hipEventDefault, 0)
EQUAL(sizeof(hipDeviceProp_t) <= HIP_PROPERTY_BYTES, 1)
EQUAL(offsetof(hipDeviceProp_t, gcnArchName) >= HIP_NAME_BYTES, 1)
EQUAL(offsetof(hipDeviceProp_t, name), 0)
""",
    "opencl": f"""
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_ext.h>
{CHECKS % "opencl_calls.h"}
#define NUMBER(name, value) EQUAL(CL_##name, value)
FR_OPENCL_CALLS(SAME) FR_OPENCL_NUMBERS(NUMBER)
""",
}
HEADERS = {"cuda": "cuda.h", "hip": "hip/hip_runtime_api.h", "opencl": "CL/cl.h"}


def cc(source, *flags):
    folders = [f"-I{SOURCES}", f"-isystem{CUDA}/include", "-isystem/opt/rocm/include"]
    command = ["cc", "-std=gnu11", *folders, "-xc", "-", *flags]
    return subprocess.run(command, input=source, capture_output=True, text=True)


def need_header(vendor):
    if cc(f"#if !__has_include(<{HEADERS[vendor]}>)\n#error\n#endif", "-E").returncode:
        pytest.skip(f"needs {HEADERS[vendor]}")


def symbols(prefix, header):
    text = (SOURCES / "runtime" / header).read_text()
    return set(re.findall(rf", ({prefix}[A-Z]\w+),", text))


@pytest.mark.parametrize("vendor", PROGRAMS)
def test_signatures_and_numbers(vendor):
    need_header(vendor)
    process = cc(PROGRAMS[vendor], "-fsyntax-only")
    assert process.returncode == 0, process.stderr


def test_a_wrong_signature_would_be_seen():
    need_header("opencl")
    process = cc(PROGRAMS["opencl"] + "SAME(int32_t, clFinish, (cl_context))", "-fsyntax-only")
    assert "clFinish" in process.stderr


def test_cuda_symbols_are_the_versions_that_its_header_means():
    """libcuda keeps old versions under the plain names, some of them with 32-bit addresses."""
    need_header("cuda")
    ours = sorted(symbols("cu", "cuda_hip_calls.h"))
    plain = " ".join(name.removesuffix("_v2") for name in ours)
    meant = cc(f"#include <cuda.h>\n{plain}", "-E", "-P").stdout.split()[-len(ours) :]
    assert len(ours) > 20
    # Only drivers from 12.8 on have that one, and all keep the first version with its signature.
    assert set(meant) - set(ours) <= {"cuEventElapsedTime_v2"}


@pytest.mark.parametrize(
    ("library", "prefix", "header"),
    [
        (CUDA / "lib64/stubs/libcuda.so", "cu", "cuda_hip_calls.h"),
        ("libamdhip64.so", "hip", "cuda_hip_calls.h"),
        ("libOpenCL.so.1", "cl", "opencl_calls.h"),
    ],
)
def test_the_vendors_library_has_every_symbol(library, prefix, header):
    path = Path(cc("", f"-print-file-name={library}").stdout.strip())
    if not path.is_file():
        pytest.skip(f"needs {library}")
    listed = subprocess.check_output(["nm", "--dynamic", "--defined-only", path], text=True)
    ours = symbols(prefix, header)
    assert len(ours) > 20
    assert ours <= set(re.findall(r" T (\w+)", listed))
