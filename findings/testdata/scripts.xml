<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE nmaprun>
<nmaprun scanner="nmap" args="nmap -sV -sC -oX - app.example.com 192.0.2.8-10" start="1798761600" version="7.93" xmloutputversion="1.05">
<scaninfo type="syn" protocol="tcp" numservices="1025" services="1-1024,8443"/>
<scaninfo type="udp" protocol="udp" numservices="2" services="53,161"/>
<hosthint><status state="up" reason="arp-response"/><address addr="192.0.2.7" addrtype="ipv4"/></hosthint>
<host starttime="1798761600" endtime="1798761660"><status state="up" reason="arp-response" reason_ttl="0"/>
<address addr="02:00:00:00:00:07" addrtype="mac" vendor="Société Test"/>
<address addr="192.0.2.7" addrtype="ipv4"/>
<hostnames><hostname name="rev7.example.net" type="PTR"/><hostname name="App.Example.com." type="user"/></hostnames>
<ports><extraports state="closed" count="1022"/>
<port protocol="tcp" portid="21"><state state="open" reason="syn-ack" reason_ttl="64"/><service name="ftp" product="Café FTP" version="1.2" method="probed" conf="10"/><script id="ftp-anon" output="Anonymous FTP login allowed (FTP code 230)"/></port>
<port protocol="tcp" portid="22"><state state="open" reason="syn-ack" reason_ttl="64"/><service name="ssh" product="exampled" version="7.4" method="probed" conf="10"><cpe>cpe:/a:example:exampled:7.4</cpe></service><script id="vulners" output="&#xa;  cpe:/a:example:exampled:7.4: &#xa;    CVE-2099-0001 9.8"><table key="cpe:/a:example:exampled:7.4">
<table><elem key="id">CVE-2099-0001</elem><elem key="cvss">9.8</elem><elem key="type">cve</elem></table>
<table><elem key="id">ADV-17</elem><elem key="cvss">3.9</elem><elem key="type">vendor</elem></table>
</table></script><script id="ssh-hostkey" output="two keys">
<table><elem key="type">ssh-rsa</elem><elem key="bits">768</elem></table>
<table><elem key="type">ssh-ed25519</elem><elem key="bits">256</elem></table>
</script></port>
<port protocol="tcp" portid="8443"><state state="open" reason="syn-ack" reason_ttl="64"/><service name="http" tunnel="ssl" method="probed" conf="10"/><script id="ssl-cert" output="Subject: commonName=appliance">
<table key="subject"><elem key="commonName">appliance</elem></table>
<table key="issuer"><elem key="commonName">appliance</elem></table>
<table key="pubkey"><elem key="type">ec</elem><elem key="bits">256</elem></table>
<elem key="sig_algo">ecdsa-with-SHA1</elem>
<table key="validity"><elem key="notBefore">2020-01-01T00:00:00</elem><elem key="notAfter">2026-12-31T23:59:59</elem></table>
</script><script id="ssl-enum-ciphers" output="least strength: F"><table key="SSLv3"><table key="ciphers">
<table><elem key="name">TLS_DH_anon_WITH_AES_128_CBC_SHA</elem><elem key="strength">F</elem></table>
<table><elem key="name">TLS_DHE_RSA_WITH_AES_128_CBC_SHA</elem><elem key="kex_info">dh 1024</elem><elem key="strength">A</elem></table>
<table><elem key="name">TLS_DHE_RSA_WITH_AES_256_CBC_SHA</elem><elem key="kex_info">dh 2048</elem><elem key="strength">A</elem></table>
<table><elem key="name">TLS_RSA_WITH_AES_128_CBC_SHA</elem><elem key="kex_info">rsa 512</elem><elem key="strength">C</elem></table>
</table></table></script><script id="http-git" output="ERROR: Script execution failed (use -d to debug)"/></port>
<port protocol="udp" portid="53"><state state="open" reason="udp-response" reason_ttl="64"/><service name="domain" method="table" conf="3"/></port>
<port protocol="udp" portid="161"><state state="open|filtered" reason="no-response" reason_ttl="0"/></port>
</ports>
<hostscript><script id="smb-vuln-example" output="&#xa;  VULNERABLE:&#xa;  Flaw &lt;one&gt;&#xa;    State: VULNERABLE&#xa;    Risk factor: HIGH&#xa;  Flaw two&#xa;    State: LIKELY VULNERABLE&#xa;    Risk factor: High  CVSSv2: 2.6 (LOW)">
<table key="CVE-2099-0002"><elem key="title">Flaw &lt;one&gt;</elem><elem key="state">VULNERABLE</elem><table key="refs"><elem>https://example.com/a?b=1&amp;c=2</elem><elem>javascript:void(0)</elem></table></table>
<table key="NMAP-2"><elem key="title">Flaw two</elem><elem key="state">LIKELY VULNERABLE</elem><table key="scores"><elem key="CVSSv2">2.6 (LOW)</elem></table></table>
<table key="NMAP-3"><elem key="title">Flaw three</elem><elem key="state">NOT VULNERABLE</elem></table>
</script><script id="smb2-security-mode" output="&#xa;  311: &#xa;    Message signing enabled and required"/></hostscript>
</host>
<host><status state="down" reason="no-response" reason_ttl="0"/><address addr="192.0.2.8" addrtype="ipv4"/></host>
<host><status state="up" reason="user-set" reason_ttl="0"/><address addr="192.0.2.9" addrtype="ipv4"/><ports><extraports state="filtered" count="1027"/></ports></host>
<runstats><finished time="1798761660" elapsed="60.01" exit="success"/><hosts up="2" down="1" total="3"/></runstats>
</nmaprun>
