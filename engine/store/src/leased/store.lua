-- Every call of the Redis store, as one script so that each is atomic.
-- ARGV is the call's name, the lease in microseconds, the run's id, and the call's own arguments.
local call, lease, id = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local runs = 'fanout:v1:runs'
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]

local function key(run, name) return 'fanout:v1:run:' .. run .. ':' .. name end
local function field(run, name) return tonumber(redis.call('HGET', key(run, 'lease'), name)) end
local function set(name, number)
  redis.call('HSET', key(id, 'lease'), name, string.format('%.0f', number))
end
local function exists() return redis.call('SISMEMBER', runs, id) == 1 end
local function is_latest(epoch) return field(id, 'epoch') == tonumber(epoch) end

-- A holder subscribes to a channel of its own, which is empty once its connection has closed.
local function held(run)
  local channel = redis.call('HGET', key(run, 'lease'), 'channel')
  return channel and field(run, 'until') > now and redis.call('PUBSUB', 'NUMSUB', channel)[2] > 0
end

local function grant(epoch, channel)
  redis.call('SADD', runs, id)
  redis.call('HSET', key(id, 'lease'), 'channel', channel)
  set('epoch', epoch)
  set('until', now + lease)
  return epoch
end

local calls = {}

function calls.claim(channel)
  if held(id) then return nil end
  set('stop', 0)
  return grant(math.max(now, (field(id, 'epoch') or 0) + 1), channel)
end

function calls.reclaim(epoch, channel)
  if (field(id, 'epoch') or 0) > tonumber(epoch) then return 0 end
  grant(tonumber(epoch), channel)
  return 1
end

function calls.renew(epoch)
  if not is_latest(epoch) then return nil end
  set('until', now + lease)
  return field(id, 'stop') or 0
end

function calls.release(epoch)
  if is_latest(epoch) then set('until', 0) end
end

function calls.write(epoch, log, start, lines)
  if not is_latest(epoch) then return 0 end
  redis.call('SADD', key(id, 'logs'), log)
  if start == '0' then
    redis.call('SET', key(id, log), lines)
  else
    redis.call('SETRANGE', key(id, log), start, lines)
  end
  return 1
end

function calls.lengths()
  local lengths = {}
  for _, log in ipairs(redis.call('SMEMBERS', key(id, 'logs'))) do
    table.insert(lengths, log)
    table.insert(lengths, redis.call('STRLEN', key(id, log)))
  end
  return lengths
end

function calls.read(log, first, last)
  if not exists() then return nil end
  return redis.call('GETRANGE', key(id, log), first, last)
end

function calls.list(log)
  local rows = {}
  for i, run in ipairs(redis.call('SMEMBERS', runs)) do
    rows[i] = { run, held(run) and 1 or 0, redis.call('GET', key(run, log)) or '' }
  end
  return rows
end

function calls.remove()
  if not exists() then return nil end
  if held(id) then return 0 end
  for _, log in ipairs(redis.call('SMEMBERS', key(id, 'logs'))) do
    redis.call('DEL', key(id, log))
  end
  redis.call('DEL', key(id, 'logs'), key(id, 'lease'))
  redis.call('SREM', runs, id)
  return 1
end

function calls.request_stop()
  if not exists() then return 0 end
  set('stop', 1)
  return 1
end

return calls[call](unpack(ARGV, 4))
