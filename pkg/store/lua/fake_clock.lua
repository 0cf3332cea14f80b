-- A test's clock arrives as the last argument.
local now = tonumber(table.remove(ARGV))
