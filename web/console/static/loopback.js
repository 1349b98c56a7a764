// A browser sends a cookie of 127.0.0.1 to every port there, and so to other users'
// programs. Before signing in, it moves to a name for loopback that nobody else knows.
// Only the browser can tell whether it is there: a proxy may name loopback as the host.
"use strict";
{
  const to = new URL(location);
  if (to.protocol === "http:" && /^(localhost|127\.[\d.]+|\[::1\])$/.test(to.hostname)) {
    to.hostname = `engage-${crypto.randomUUID().replaceAll("-", "")}.localhost`;
    location.replace(to);
  } else if (to.searchParams.has("code")) {
    to.searchParams.set("here", "");
    location.replace(to);
  }
}
