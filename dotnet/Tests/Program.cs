// Runs each public static method of the classes whose names end in Tests: DEVICE, or DEVICE exit.
using System.Reflection;
using Zerobind;
using Zerobind.Tests;

Fixture.Here = Device.Parse(args[0]);
if (args is [_, "exit"])
{
    LifetimeTests.LeaveEverythingOpen();
    return 0;
}

var failures = 0;
var tests = Assembly.GetExecutingAssembly().GetTypes().Where(type => type.Name.EndsWith("Tests"))
    .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static)).ToList();
foreach (var test in tests)
{
    try
    {
        await (test.Invoke(null, BindingFlags.DoNotWrapExceptions, null, null, null) as Task ?? Task.CompletedTask);
    }
    catch (SkipException skip)
    {
        Console.WriteLine($"SKIPPED {test.Name}: {skip.Message}");
    }
    catch (Exception error)
    {
        failures++;
        Console.WriteLine($"FAILED {test.Name}: {error}");
    }
}
Console.WriteLine($"{tests.Count} tests, {failures} failed");
return failures;
