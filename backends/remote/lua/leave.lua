-- uses: forget.lua
-- Takes the pool and the worker.
forget(ARGV[1], ARGV[2])
return 1
