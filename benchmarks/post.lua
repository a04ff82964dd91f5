-- For wrk: posts each line of a file in turn, with any Accept header that follows the file's name,
-- and ends its report with a line of JSON.

local requests, last = {}, 0

function init(args)
  local headers = { ["Content-Type"] = "application/json", ["Accept"] = args[2] }
  for body in io.lines(args[1]) do
    table.insert(requests, wrk.format("POST", nil, headers, body))
  end
end

function request()
  last = last % #requests + 1
  return requests[last]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"answers": %d, "seconds": %f, "failures": %d, "p50_ms": %f, "p99_ms": %f}',
    summary.requests,
    summary.duration / 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3
  ))
end
