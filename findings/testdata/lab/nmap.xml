<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE nmaprun>
<?xml-stylesheet href="file:///usr/bin/../share/nmap/nmap.xsl" type="text/xsl"?>
<!-- Nmap 7.93 scan initiated Thu Dec 31 11:50:45 2026 as: nmap -n -Pn -p 80,6379 -&#45;script http-git,redis-info -oX nmap.xml -oN nmap.txt 203.0.113.10 -->
<nmaprun scanner="nmap" args="nmap -n -Pn -p 80,6379 -&#45;script http-git,redis-info -oX nmap.xml -oN nmap.txt 203.0.113.10" start="1798717845" startstr="Thu Dec 31 11:50:45 2026" version="7.93" xmloutputversion="1.05">
<scaninfo type="syn" protocol="tcp" numservices="2" services="80,6379"/>
<verbose level="0"/>
<debugging level="0"/>
<host starttime="1798717846" endtime="1798717846"><status state="up" reason="user-set" reason_ttl="0"/>
<address addr="203.0.113.10" addrtype="ipv4"/>
<hostnames>
</hostnames>
<ports><port protocol="tcp" portid="80"><state state="open" reason="syn-ack" reason_ttl="64"/><service name="http" method="table" conf="3"/><script id="http-git" output="&#xa;  203.0.113.10:80/.git/&#xa;    Potential Git repository found (found 1/6 expected files)&#xa;"><table key="203.0.113.10:80/.git/">
<table key="files-found">
<elem key=".git/config">false</elem>
<elem key=".git/info/exclude">false</elem>
<elem key=".git/COMMIT_EDITMSG">false</elem>
<elem key=".gitignore">false</elem>
<elem key=".git/description">false</elem>
</table>
</table>
</script></port>
<port protocol="tcp" portid="6379"><state state="open" reason="syn-ack" reason_ttl="64"/><service name="redis" version="7.0.15" extrainfo="64 bits" method="probed" conf="10"><cpe>cpe:/a:redis:redis:7.0.15</cpe></service><script id="redis-info" output="&#xa;  Version: 7.0.15&#xa;  Operating System: Linux 7.3.0-fc-v793 x86_64&#xa;  Architecture: 64 bits&#xa;  Process ID: 21056&#xa;  Used CPU (sys): 0.030171&#xa;  Used CPU (user): 0.011314&#xa;  Connected clients: 1&#xa;  Connected slaves: 0&#xa;  Used memory: 895.44K&#xa;  Role: master&#xa;  Bind addresses: &#xa;    *&#xa;    -::*&#xa;  Client connections: &#xa;    198.18.0.5"><elem key="Version">7.0.15</elem>
<elem key="Operating System">Linux 7.3.0-fc-v793 x86_64</elem>
<elem key="Architecture">64 bits</elem>
<elem key="Process ID">21056</elem>
<elem key="Used CPU (sys)">0.030171</elem>
<elem key="Used CPU (user)">0.011314</elem>
<elem key="Connected clients">1</elem>
<elem key="Connected slaves">0</elem>
<elem key="Used memory">895.44K</elem>
<elem key="Role">master</elem>
<table key="Bind addresses">
<elem>*</elem>
<elem>-::*</elem>
</table>
<table key="Client connections">
<elem>198.18.0.5</elem>
</table>
</script></port>
</ports>
<times srtt="76" rttvar="3768" to="100000"/>
</host>
<runstats><finished time="1798717846" timestr="Thu Dec 31 11:50:46 2026" summary="Nmap done at Thu Dec 31 11:50:46 2026; 1 IP address (1 host up) scanned in 1.29 seconds" elapsed="1.29" exit="success"/><hosts up="1" down="0" total="1"/>
</runstats>
</nmaprun>
