-- Each request asks for the next task. Arguments: the path, with TASK in it; the number of tasks; a body.
local requests, sent = {}, 0

function init(args)
  local body = args[3] ~= "" and args[3] or nil
  for task = 0, tonumber(args[2]) - 1 do
    requests[task + 1] = wrk.format(body and "POST" or "GET", (args[1]:gsub("TASK", task)), nil, body)
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function done(summary)
  local errors = summary.errors
  print(summary.requests, errors.connect + errors.status)
end
