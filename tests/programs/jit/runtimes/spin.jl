# Spins in a hot function. With "forever" it then says its pid, and goes on until a signal.
@noinline function hot(count)
    sum = 0
    for i in 1:count; sum = xor(sum * 31, i); end
    sum
end

@noinline outer() = hot(400_000_000 + length(ARGS)) + 1

result = outer()
println(getpid())
flush(stdout)
while ARGS == ["forever"]
    global result = outer()
end
