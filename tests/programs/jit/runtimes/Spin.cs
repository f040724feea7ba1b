// Spins in a hot function. With "forever" it then says its pid, and goes on until a signal.
using System.Runtime.CompilerServices;

static class Spin
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int hot(int count)
    {
        int sum = 0;
        for (int i = 0; i < count; i++) sum = sum * 31 + i;
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int outer()
    {
        int sum = 0;
        for (int i = 0; i < 2000; i++) sum += hot(200000);
        return sum;
    }

    static void Main(string[] words)
    {
        outer();
        System.Console.WriteLine(System.Diagnostics.Process.GetCurrentProcess().Id);
        while (words.Length > 0) outer();
    }
}
