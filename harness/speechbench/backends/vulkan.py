"""The Vulkan devices that WebGPU uses on Linux, including the software device that `make peers` installs."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path
from typing import NamedTuple

_LOADER = "libvulkan.so.1"
_INSTANCE_CREATE_INFO = 1
_MOST_DEVICES = 32
# The offsets of two fields of VkPhysicalDeviceProperties, and a buffer size that is larger than the whole struct.
_TYPE_OFFSET, _NAME_OFFSET, _PROPERTIES_BYTES = 16, 20, 4096
_CPU_TYPE = 4


class VulkanDevice(NamedTuple):
    name: str
    is_software: bool


def use_software_driver() -> None:
    """Select Mesa's lavapipe, if `make peers` has installed it and the user has not chosen a driver."""
    home = Path(sys.prefix) / "speechbench-peers" / "webgpu"
    drivers = sorted(home.glob("share/vulkan/icd.d/lvp_icd*.json"))
    if drivers and not {"VK_ICD_FILENAMES", "VK_DRIVER_FILES"} & os.environ.keys():
        os.environ["VK_ICD_FILENAMES"] = str(drivers[0])
        # ONNX Runtime asks for the loader by name, and gets this copy because it is already loaded.
        ctypes.CDLL(str(home / "lib" / _LOADER), ctypes.RTLD_GLOBAL)


def list_devices() -> list[VulkanDevice]:
    """Ask Vulkan itself. ONNX Runtime's own list includes GPUs without a driver, and names no software adapter."""
    try:
        vulkan = ctypes.CDLL(_LOADER)
    except OSError:
        return []
    instance, request = ctypes.c_void_p(), (ctypes.c_uint32 * 16)(_INSTANCE_CREATE_INFO)
    if vulkan.vkCreateInstance(request, None, ctypes.byref(instance)):
        return []
    count, devices, found = ctypes.c_uint32(_MOST_DEVICES), (ctypes.c_void_p * _MOST_DEVICES)(), []
    if vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), devices) < 0:
        count.value = 0
    for device in devices[: count.value]:
        properties = ctypes.create_string_buffer(_PROPERTIES_BYTES)
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(device), properties)
        name = properties.raw[_NAME_OFFSET:].partition(b"\0")[0].decode(errors="replace")
        found.append(VulkanDevice(name, ctypes.c_int.from_buffer(properties, _TYPE_OFFSET).value == _CPU_TYPE))
    vulkan.vkDestroyInstance(instance, None)
    return found
