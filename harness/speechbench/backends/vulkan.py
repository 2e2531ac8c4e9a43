"""The Vulkan devices behind WebGPU on Linux, and the software one that `make peers` installs."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path
from typing import NamedTuple

_LOADER = "libvulkan.so.1"
_INSTANCE_CREATE_INFO = 1
_MOST_DEVICES = 32
# In VkPhysicalDeviceProperties, which is smaller than the buffer that it is read into.
_TYPE_OFFSET, _NAME_OFFSET, _PROPERTIES_BYTES = 16, 20, 4096
_CPU_TYPE = 4


class VulkanDevice(NamedTuple):
    name: str
    is_software: bool


def use_software_driver() -> None:
    """Mesa's lavapipe, if `make peers` has installed it and the user has chosen no driver."""
    home = Path(sys.prefix) / "speechbench-peers" / "webgpu"
    drivers = sorted(home.glob("share/vulkan/icd.d/lvp_icd*.json"))
    if drivers and not {"VK_ICD_FILENAMES", "VK_DRIVER_FILES"} & os.environ.keys():
        os.environ["VK_ICD_FILENAMES"] = str(drivers[0])
        # Loaded first, it is the one that ONNX Runtime gets when it asks for that name.
        ctypes.CDLL(str(home / "lib" / _LOADER), ctypes.RTLD_GLOBAL)


def list_devices() -> list[VulkanDevice]:
    """ONNX Runtime lists the GPUs on the bus, whether or not they have a driver, and names no software adapter."""
    try:
        vulkan = ctypes.CDLL(_LOADER)
    except OSError:
        return []
    instance, request = ctypes.c_void_p(), (ctypes.c_uint32 * 16)(_INSTANCE_CREATE_INFO)
    if vulkan.vkCreateInstance(request, None, ctypes.byref(instance)):
        return []
    count, devices, found = ctypes.c_uint32(_MOST_DEVICES), (ctypes.c_void_p * _MOST_DEVICES)(), []
    failed = vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), devices) < 0
    for device in [] if failed else devices[: count.value]:
        properties = ctypes.create_string_buffer(_PROPERTIES_BYTES)
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(device), properties)
        name = properties.raw[_NAME_OFFSET:].partition(b"\0")[0].decode(errors="replace")
        found.append(VulkanDevice(name, ctypes.c_int.from_buffer(properties, _TYPE_OFFSET).value == _CPU_TYPE))
    vulkan.vkDestroyInstance(instance, None)
    return found
