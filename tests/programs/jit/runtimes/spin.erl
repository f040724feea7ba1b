%% Spins in a hot function. With "forever" it then says its pid, and goes on until a signal.
-module(spin).
-export([main/1]).

hot(0, Sum) -> Sum;
hot(N, Sum) -> hot(N - 1, (Sum * 31 + N) band 16#ffffff).

outer() -> hot(40000000, 0) + 1.

forever() -> outer(), forever().

main(Words) ->
    outer(),
    io:format("~s~n", [os:getpid()]),
    lists:member(forever, Words) andalso forever(),
    halt().
