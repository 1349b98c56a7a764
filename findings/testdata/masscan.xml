<?xml version="1.0"?>
<!-- masscan v1.0 scan -->
<nmaprun scanner="masscan" start="1798761600" version="1.0-BETA"  xmloutputversion="1.03">
<scaninfo type="syn" protocol="tcp" />
<host endtime="1798761601"><address addr="2001:DB8:0:0::7" addrtype="ipv4"/><ports><port protocol="tcp" portid="80"><state state="open" reason="syn-ack" reason_ttl="64"/></port></ports></host>
<host endtime="1798761601"><address addr="192.0.2.7" addrtype="ipv4"/><ports><port protocol="icmp" portid="0"><state state="open" reason="none" reason_ttl="64"/></port></ports></host>
<host endtime="1798761602"><address addr="2001:db8::7" addrtype="ipv4"/><ports><port protocol="tcp" portid="80"><state state="open" reason="response" reason_ttl="64" /><service name="http" banner="HTTP/1.0 200 OK"></service></port></ports></host>
<host endtime="1798761602"><address addr="2001:db8::7" addrtype="ipv4"/><ports><port protocol="tcp" portid="80"><state state="open" reason="response" reason_ttl="64" /><service name="title" banner="Q&A"></service></port></ports></host>
<runstats>
<finished time="1798761612" timestr="2027-01-01 00:00:12" elapsed="12" />
<hosts up="2" down="0" total="2" />
</runstats>
</nmaprun>
