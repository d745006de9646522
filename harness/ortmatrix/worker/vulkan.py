"""vulkan.py: prints the devices that Vulkan's loader finds, as JSON. A driver may crash, so this is a process."""

from __future__ import annotations

import ctypes
import json
import struct

CPU_DEVICE = 4
_PREFERRED = [2, 1, 3]  # discrete, integrated, virtual: the order in which WebGPU chooses
_CREATE_INFO = struct.pack("i60x", 1)  # VkInstanceCreateInfo with only its type set
_PROPERTIES = struct.Struct("16xI256s")  # the start of VkPhysicalDeviceProperties: its type and name


def devices() -> list[dict[str, object]]:
    vulkan, instance, count = ctypes.CDLL("libvulkan.so.1"), ctypes.c_void_p(), ctypes.c_uint32(16)
    if vulkan.vkCreateInstance(_CREATE_INFO, None, ctypes.byref(instance)):
        return []
    handles, found = (ctypes.c_void_p * count.value)(), []
    vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles)
    for handle in handles[: count.value]:
        properties = ctypes.create_string_buffer(2048)
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handle), properties)
        found.append(_PROPERTIES.unpack_from(properties))
    found.sort(key=lambda each: [*_PREFERRED, each[0]].index(each[0]))
    return [{"name": name.partition(b"\0")[0].decode(), "software": kind == CPU_DEVICE} for kind, name in found]


if __name__ == "__main__":
    print(json.dumps(devices()))
