// Named inputs or outputs in one file: a line of JSON, then the tensors' bytes. values.py describes it.

using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.Json;
using System.Text.Json.Nodes;
using Microsoft.ML.OnnxRuntime;
using Microsoft.ML.OnnxRuntime.Tensors;

namespace Ortmatrix;

sealed class Values : Dictionary<string, OrtValue>
{
    public Values() { }

    public Values(IEnumerable<string> names, IEnumerable<OrtValue> values) : base(names.Zip(values, KeyValuePair.Create)) { }

    public static Values Read(string path)
    {
        var file = File.ReadAllBytes(path);
        var start = Array.IndexOf(file, (byte)'\n') + 1;
        var header = JsonNode.Parse(file.AsSpan(0, start)).AsObject();
        return new(header.Select(each => each.Key), header.Select(each => ReadTensor(each.Value, file.AsSpan(start))));
    }

    static OrtValue ReadTensor(JsonNode tensor, ReadOnlySpan<byte> data)
    {
        var type = (TensorElementType)(int)tensor["type"];
        var shape = tensor["shape"].Deserialize<long[]>();
        if (type == TensorElementType.String)
        {
            var texts = OrtValue.CreateTensorWithEmptyStrings(OrtAllocator.DefaultInstance, shape);
            var strings = tensor["strings"].Deserialize<string[]>();
            for (var index = 0; index < strings.Length; index++)
                texts.StringTensorSetElementAt(strings[index].AsSpan(), index);
            return texts;
        }
        var value = OrtValue.CreateAllocatedTensorValue(OrtAllocator.DefaultInstance, type, shape);
        data.Slice((int)tensor["data"][0], (int)tensor["data"][1]).CopyTo(value.GetTensorMutableRawData());
        return value;
    }

    public void Write(string path)
    {
        using var data = new MemoryStream();
        using var file = File.Create(path);
        JsonSerializer.Serialize(file, this.ToDictionary(each => each.Key, each => Describe(each.Value, data)));
        file.WriteByte((byte)'\n');
        data.WriteTo(file);
    }

    // A sequence is a list, and a map is the list of its keys and its values.
    static object Describe(OrtValue value, MemoryStream data)
    {
        if (!value.IsTensor)
        {
            var items = Enumerable.Range(0, value.GetValueCount());
            return items.Select(index => Describe(value.GetValue(index, OrtAllocator.DefaultInstance), data)).ToList();
        }
        var info = value.GetTensorTypeAndShape();
        var (type, shape) = ((int)info.ElementDataType, info.Shape);
        if (info.IsString)
            return new { type, shape, strings = value.GetStringTensorAsArray() };
        var offset = data.Length;
        data.Write(value.GetTensorMutableRawData());
        return new { type, shape, data = new[] { offset, data.Length - offset } };
    }
}
