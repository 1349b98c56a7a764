description = [[
Keeps the other scripts of this scan on the ports that it was given. They follow
no redirect, and do not ask UDP port 137 for an SMB server's name.
]]
categories = {"safe"}

local http = require "http"
local netbios = require "netbios"

-- This rule is asked once, before any host is scanned.
prerule = function()
  local get = http.get
  http.get = function(host, port, path, options)
    options = options or {}
    options.redirect_ok = false
    return get(host, port, path, options)
  end
  netbios.do_nbstat = function() return false, "UDP port 137 is no part of this scan" end
  return false
end

action = function() end
