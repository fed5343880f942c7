using System.Collections;
using System.Diagnostics.CodeAnalysis;

namespace Zerobind;

/// <summary>A call's results, by name or position. Disposing it disposes those that have not been taken.</summary>
public sealed class Outputs : IReadOnlyDictionary<string, DeviceTensor>, IDisposable
{
    private readonly List<KeyValuePair<string, DeviceTensor>> results;

    internal Outputs(List<KeyValuePair<string, DeviceTensor>> results) => this.results = results;

    /// <inheritdoc/>
    public int Count => results.Count;

    /// <inheritdoc/>
    public IEnumerable<string> Keys => results.Select(result => result.Key);

    /// <inheritdoc/>
    public IEnumerable<DeviceTensor> Values => results.Select(result => result.Value);

    /// <inheritdoc/>
    public DeviceTensor this[string key] => TryGetValue(key, out var value)
        ? value
        : throw new KeyNotFoundException($"there is no output '{key}'; there are {string.Join(", ", Keys)}");

    /// <summary>In the order in which they were asked for, which is by default the model's.</summary>
    public DeviceTensor this[int position] => results[position].Value;

    /// <summary>Removes a result, which is then yours to dispose.</summary>
    public DeviceTensor Take(string name)
    {
        var taken = this[name];
        results.RemoveAll(result => result.Key == name);
        return taken;
    }

    /// <inheritdoc/>
    public bool ContainsKey(string key) => TryGetValue(key, out _);

    /// <inheritdoc/>
    public bool TryGetValue(string key, [MaybeNullWhen(false)] out DeviceTensor value) =>
        (value = results.Find(result => result.Key == key).Value) is not null;

    /// <inheritdoc/>
    public IEnumerator<KeyValuePair<string, DeviceTensor>> GetEnumerator() => results.GetEnumerator();

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    /// <inheritdoc/>
    public void Dispose() => results.ForEach(result => result.Value.Dispose());
}
