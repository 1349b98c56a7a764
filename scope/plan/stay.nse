description = [[
Keeps the other scripts of this scan on the ports that it was given. They follow
no redirect, and do not ask UDP port 137 for an SMB server's name.
]]
categories = {"safe"}

local http = require "http"
local nmap = require "nmap"

local get = http.get
http.get = function(host, port, path, options)
  options = options or {}
  options.redirect_ok = false
  return get(host, port, path, options)
end

-- Every rule is asked before any script's action runs.
hostrule = function(host)
  nmap.registry.netbios = nmap.registry.netbios or {}
  nmap.registry.netbios[host.ip] = {nbstat_names = {}, nbstat_statistics = ""}
  return false
end

action = function() end
