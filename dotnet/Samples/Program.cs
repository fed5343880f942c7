using Zerobind;
using Zerobind.Samples;

if (args is not [var sample and ("feedback" or "frames"), var model, var device])
{
    Console.Error.WriteLine("Usage: feedback|frames MODEL cpu|cuda");
    return 1;
}
using var session = new Session(model, Device.Parse(device));
await (sample == "feedback" ? Feedback.RunAsync(session) : DecoderFrames.RunAsync(session));
return 0;
