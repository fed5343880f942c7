// A runner for benchmarks/program_cases.py: linear|large|lstm MODEL, or pinned|array. See benchmarks/native/serve.hpp.
using Zerobind;

const int CheckedCalls = 5;
const int DownloadFloats = 64 << 20;

if (args[0] is "pinned" or "array")
{
    using var large = DeviceTensor.Empty(ElementType.Float32, [DownloadFloats]);
    using var pinned = DeviceTensor.Pinned(ElementType.Float32, large.Shape);
    Serve(args[0] == "pinned" ? () => large.CopyTo(pinned) : () => large.ToArray<float>(), large, []);
    return;
}

var isLstm = args[0] == "lstm";
var rows = args[0] == "large" ? 1 << 24 : 4;
using var session = new Session(args[1]);
using Runnable model = isLstm ? session.Stateful(("hn", "h"), ("cn", "c")) : session;
var xs = Enumerable.Range(0, 2).Select(number =>
{
    var values = Enumerable.Range(0, isLstm ? 32 : 2 * rows).Select(i => i % 7 / 4f - number).ToArray();
    return DeviceTensor.FromSpan<float>(values, isLstm ? [1, 1, 32] : [rows, 2]);
}).ToArray();
using var y = DeviceTensor.Empty(ElementType.Float32, isLstm ? [1, 1, 1] : [rows, 5]);
var turn = 0;
void Call() => model.Run([("x", xs[turn++ % 2])], [("y", y)]);
for (var i = 0; i < CheckedCalls; i++)
{
    Call();
}
var checkedResult = y.ToArray<float>();
// .NET optimises a method only after it has been in use for a while.
for (var clock = System.Diagnostics.Stopwatch.StartNew(); clock.ElapsedMilliseconds < 500;)
{
    Call();
    y.WaitUntilRead();
}
Serve(Call, y, checkedResult);

static void Serve(Action call, DeviceTensor last, float[] result)
{
    Console.WriteLine(string.Join(' ', result.TakeLast(20)));
    while (Console.ReadLine() is { } line)
    {
        for (var calls = int.Parse(line); calls > 0; calls--)
        {
            call();
        }
        last.WaitUntilRead();
        Console.WriteLine();
    }
}
