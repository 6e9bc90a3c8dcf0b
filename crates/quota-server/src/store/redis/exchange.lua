-- Applies a batch's writes if nothing that it read has changed. Otherwise, or with no batch, reads the keys.
--
-- KEYS: the keys of the latest time, the index and the expiries, then records' keys.
-- ARGV: nothing, or the batch's time, its deadline, and for each record what was read, what to write, and its expiry.
-- An empty value stands for no record, and an empty expiry for none.
local time, index, expiries = KEYS[1], KEYS[2], KEYS[3]
local clock = redis.call('TIME')
local wall = clock[1] * 1000 + math.floor(clock[2] / 1000)
local latest = tonumber(redis.call('GET', time) or 0)

local function unlist(key)
  redis.call('ZREM', index, key)
  redis.call('ZREM', expiries, key)
end

local commits = #ARGV > 0 and wall <= tonumber(ARGV[2])
local values = {}
for i = 1, #KEYS - 3 do
  values[i] = redis.call('GET', KEYS[i + 3]) or ''
  commits = commits and values[i] == ARGV[3 * i]
end

if commits then
  if tonumber(ARGV[1]) > latest then
    redis.call('SET', time, ARGV[1])
  end
  for i, old in ipairs(values) do
    local key, new, expiry = KEYS[i + 3], ARGV[3 * i + 1], ARGV[3 * i + 2]
    if new ~= old then
      if new == '' then
        redis.call('DEL', key)
        unlist(key)
      elseif expiry == '' then
        redis.call('SET', key, new)
        redis.call('ZADD', index, 0, key)
        redis.call('ZREM', expiries, key)
      else
        redis.call('SET', key, new, 'PXAT', expiry)
        redis.call('ZADD', index, 0, key)
        redis.call('ZADD', expiries, expiry, key)
      end
    end
  end
  values = {}
end

-- More than a call can add, so the index keeps up, and few enough not to hold the server.
-- It comes last because a full server refuses a script only at its first write.
for _, key in ipairs(redis.call('ZRANGEBYSCORE', expiries, '-inf', wall - 1, 'LIMIT', 0, #KEYS + 500)) do
  unlist(key)
end

local keys = redis.call('DBSIZE') - redis.call('EXISTS', time, index, expiries)
return {commits and 1 or 0, wall, latest, keys, values}
