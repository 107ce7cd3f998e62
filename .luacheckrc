-- The remote backend's scripts, as Redis runs them. The build joins each to the files that it uses,
-- so what those define is declared here.
stds.prelude = {read_globals = {"redis", "KEYS", "ARGV", "root", "call", "time", "now", "int", "keep"}}
stds.pools = {read_globals = {"live", "open", "forget", "delivered", "optional"}}
stds.lock = {
  read_globals = {"claim", "lease", "me", "bell", "survivor", "lock", "line", "waiters", "counter",
                  "ends", "save", "leave", "grant", "pass_on", "slots", "overtakes", "readers",
                  "group", "is_next", "is_reader", "begin_group", "share"},
  globals = {"owner", "who", "token", "takeover", "taken"},
}
std = "lua51+prelude"
max_line_length = 100

local function configure(names, options)
  for name in names:gmatch("%S+") do files["backends/remote/lua/" .. name .. ".lua"] = options end
end
configure("audit beat finish leave make_room progress status survey", {std = "+pools"})
configure("acquire evict owner release renew revive", {std = "+lock"})
-- Only other files use some of their locals.
configure("delivered forget lock optional pools prelude", {ignore = {"211"}})
