namespace Zerobind;

/// <summary>Any failure in zerobind.</summary>
public class ZerobindException(string message) : Exception(message);

/// <summary>An argument is wrong. The session or state is unchanged.</summary>
public sealed class InputException(string message) : ZerobindException(message);

/// <summary>The model cannot be loaded or run.</summary>
public sealed class ModelException(string message) : ZerobindException(message);

/// <summary>The driver or a library is missing or does not match.</summary>
public sealed class SetupException(string message) : ZerobindException(message);

/// <summary>The GPU or the host has no room.</summary>
public sealed class DeviceMemoryException(string message) : ZerobindException(message);
