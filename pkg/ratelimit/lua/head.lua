-- Reads the head of the log that is stored into floor, used and front.
if #stored < HEAD_SIZE or (#stored - HEAD_SIZE) % ENTRY_SIZE ~= 0 then error('FOREIGN') end
local version
version, floor, used, front = unpack(HEAD, stored)
if version ~= VERSION then error('FOREIGN') end
