<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE nmaprun>
<!-- Nmap 7.93 scan initiated Fri Dec 25 08:15:56 2026 as: nmap -n -Pn -p 22,443,8443 -&#45;no-stylesheet -&#45;script ssl-enum-ciphers,ssl-cert,ssl-poodle,ssh2-enum-algos -&#45;script-args vulns.showall -oX tls-weak.xml 203.0.113.7 -->
<nmaprun scanner="nmap" args="nmap -n -Pn -p 22,443,8443 -&#45;no-stylesheet -&#45;script ssl-enum-ciphers,ssl-cert,ssl-poodle,ssh2-enum-algos -&#45;script-args vulns.showall -oX tls-weak.xml 203.0.113.7" start="1798186556" startstr="Fri Dec 25 08:15:56 2026" version="7.93" xmloutputversion="1.05">
<scaninfo type="syn" protocol="tcp" numservices="3" services="22,443,8443"/>
<verbose level="0"/>
<debugging level="0"/>
<host starttime="1798186556" endtime="1798186556"><status state="up" reason="user-set" reason_ttl="0"/>
<address addr="203.0.113.7" addrtype="ipv4"/>
<hostnames>
</hostnames>
<ports><port protocol="tcp" portid="22"><state state="open" reason="syn-ack" reason_ttl="64"/><service name="ssh" method="table" conf="3"/><script id="ssh2-enum-algos" output="&#xa;  kex_algorithms: (9)&#xa;      mlkem768x25519-sha256&#xa;      curve25519-sha256&#xa;      curve25519-sha256@libssh.org&#xa;      ecdh-sha2-nistp256&#xa;      ecdh-sha2-nistp384&#xa;      ecdh-sha2-nistp521&#xa;      diffie-hellman-group14-sha256&#xa;      diffie-hellman-group14-sha1&#xa;      kex-strict-s-v00@openssh.com&#xa;  server_host_key_algorithms: (1)&#xa;      ssh-ed25519&#xa;  encryption_algorithms: (6)&#xa;      aes128-gcm@openssh.com&#xa;      aes256-gcm@openssh.com&#xa;      chacha20-poly1305@openssh.com&#xa;      aes128-ctr&#xa;      aes192-ctr&#xa;      aes256-ctr&#xa;  mac_algorithms: (6)&#xa;      hmac-sha2-256-etm@openssh.com&#xa;      hmac-sha2-512-etm@openssh.com&#xa;      hmac-sha2-256&#xa;      hmac-sha2-512&#xa;      hmac-sha1&#xa;      hmac-sha1-96&#xa;  compression_algorithms: (1)&#xa;      none"><table key="kex_algorithms">
<elem>mlkem768x25519-sha256</elem>
<elem>curve25519-sha256</elem>
<elem>curve25519-sha256@libssh.org</elem>
<elem>ecdh-sha2-nistp256</elem>
<elem>ecdh-sha2-nistp384</elem>
<elem>ecdh-sha2-nistp521</elem>
<elem>diffie-hellman-group14-sha256</elem>
<elem>diffie-hellman-group14-sha1</elem>
<elem>kex-strict-s-v00@openssh.com</elem>
</table>
<table key="server_host_key_algorithms">
<elem>ssh-ed25519</elem>
</table>
<table key="encryption_algorithms">
<elem>aes128-gcm@openssh.com</elem>
<elem>aes256-gcm@openssh.com</elem>
<elem>chacha20-poly1305@openssh.com</elem>
<elem>aes128-ctr</elem>
<elem>aes192-ctr</elem>
<elem>aes256-ctr</elem>
</table>
<table key="mac_algorithms">
<elem>hmac-sha2-256-etm@openssh.com</elem>
<elem>hmac-sha2-512-etm@openssh.com</elem>
<elem>hmac-sha2-256</elem>
<elem>hmac-sha2-512</elem>
<elem>hmac-sha1</elem>
<elem>hmac-sha1-96</elem>
</table>
<table key="compression_algorithms">
<elem>none</elem>
</table>
</script></port>
<port protocol="tcp" portid="443"><state state="open" reason="syn-ack" reason_ttl="64"/><service name="https" method="table" conf="3"/><script id="ssl-enum-ciphers" output="&#xa;  TLSv1.0: &#xa;    ciphers: &#xa;      TLS_RSA_WITH_AES_128_CBC_SHA (rsa 1024) - A&#xa;      TLS_RSA_WITH_3DES_EDE_CBC_SHA (rsa 1024) - D&#xa;      TLS_RSA_WITH_RC4_128_SHA (rsa 1024) - D&#xa;    compressors: &#xa;      NULL&#xa;    cipher preference: server&#xa;    warnings: &#xa;      64-bit block cipher 3DES vulnerable to SWEET32 attack&#xa;      Broken cipher RC4 is deprecated by RFC 7465&#xa;      Forward Secrecy not supported by any cipher&#xa;  TLSv1.1: &#xa;    ciphers: &#xa;      TLS_RSA_WITH_AES_128_CBC_SHA (rsa 1024) - A&#xa;      TLS_RSA_WITH_3DES_EDE_CBC_SHA (rsa 1024) - D&#xa;      TLS_RSA_WITH_RC4_128_SHA (rsa 1024) - D&#xa;    compressors: &#xa;      NULL&#xa;    cipher preference: server&#xa;    warnings: &#xa;      64-bit block cipher 3DES vulnerable to SWEET32 attack&#xa;      Broken cipher RC4 is deprecated by RFC 7465&#xa;      Forward Secrecy not supported by any cipher&#xa;  TLSv1.2: &#xa;    ciphers: &#xa;      TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 (secp256r1) - A&#xa;      TLS_RSA_WITH_AES_128_CBC_SHA (rsa 1024) - A&#xa;      TLS_RSA_WITH_3DES_EDE_CBC_SHA (rsa 1024) - D&#xa;      TLS_RSA_WITH_RC4_128_SHA (rsa 1024) - D&#xa;    compressors: &#xa;      NULL&#xa;    cipher preference: server&#xa;    warnings: &#xa;      64-bit block cipher 3DES vulnerable to SWEET32 attack&#xa;      Broken cipher RC4 is deprecated by RFC 7465&#xa;  least strength: D"><table key="TLSv1.0">
<table key="ciphers">
<table>
<elem key="strength">A</elem>
<elem key="kex_info">rsa 1024</elem>
<elem key="name">TLS_RSA_WITH_AES_128_CBC_SHA</elem>
</table>
<table>
<elem key="strength">D</elem>
<elem key="kex_info">rsa 1024</elem>
<elem key="name">TLS_RSA_WITH_3DES_EDE_CBC_SHA</elem>
</table>
<table>
<elem key="strength">D</elem>
<elem key="kex_info">rsa 1024</elem>
<elem key="name">TLS_RSA_WITH_RC4_128_SHA</elem>
</table>
</table>
<table key="compressors">
<elem>NULL</elem>
</table>
<elem key="cipher preference">server</elem>
<table key="warnings">
<elem>64-bit block cipher 3DES vulnerable to SWEET32 attack</elem>
<elem>Broken cipher RC4 is deprecated by RFC 7465</elem>
<elem>Forward Secrecy not supported by any cipher</elem>
</table>
</table>
<table key="TLSv1.1">
<table key="ciphers">
<table>
<elem key="strength">A</elem>
<elem key="kex_info">rsa 1024</elem>
<elem key="name">TLS_RSA_WITH_AES_128_CBC_SHA</elem>
</table>
<table>
<elem key="strength">D</elem>
<elem key="kex_info">rsa 1024</elem>
<elem key="name">TLS_RSA_WITH_3DES_EDE_CBC_SHA</elem>
</table>
<table>
<elem key="strength">D</elem>
<elem key="kex_info">rsa 1024</elem>
<elem key="name">TLS_RSA_WITH_RC4_128_SHA</elem>
</table>
</table>
<table key="compressors">
<elem>NULL</elem>
</table>
<elem key="cipher preference">server</elem>
<table key="warnings">
<elem>64-bit block cipher 3DES vulnerable to SWEET32 attack</elem>
<elem>Broken cipher RC4 is deprecated by RFC 7465</elem>
<elem>Forward Secrecy not supported by any cipher</elem>
</table>
</table>
<table key="TLSv1.2">
<table key="ciphers">
<table>
<elem key="strength">A</elem>
<elem key="kex_info">secp256r1</elem>
<elem key="name">TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256</elem>
</table>
<table>
<elem key="strength">A</elem>
<elem key="kex_info">rsa 1024</elem>
<elem key="name">TLS_RSA_WITH_AES_128_CBC_SHA</elem>
</table>
<table>
<elem key="strength">D</elem>
<elem key="kex_info">rsa 1024</elem>
<elem key="name">TLS_RSA_WITH_3DES_EDE_CBC_SHA</elem>
</table>
<table>
<elem key="strength">D</elem>
<elem key="kex_info">rsa 1024</elem>
<elem key="name">TLS_RSA_WITH_RC4_128_SHA</elem>
</table>
</table>
<table key="compressors">
<elem>NULL</elem>
</table>
<elem key="cipher preference">server</elem>
<table key="warnings">
<elem>64-bit block cipher 3DES vulnerable to SWEET32 attack</elem>
<elem>Broken cipher RC4 is deprecated by RFC 7465</elem>
</table>
</table>
<elem key="least strength">D</elem>
</script><script id="ssl-poodle" output="&#xa;  NOT VULNERABLE:&#xa;  SSL POODLE information leak&#xa;    State: NOT VULNERABLE&#xa;    IDs:  CVE:CVE-2014-3566  BID:70574&#xa;    References:&#xa;      https://www.imperialviolet.org/2014/10/14/poodle.html&#xa;      https://www.openssl.org/~bodo/ssl-poodle.pdf&#xa;      https://cve.mitre.org/cgi-bin/cvename.cgi?name=CVE-2014-3566&#xa;      https://www.securityfocus.com/bid/70574&#xa;"><table key="CVE-2014-3566">
<elem key="title">SSL POODLE information leak</elem>
<elem key="state">NOT VULNERABLE</elem>
<table key="ids">
<elem>CVE:CVE-2014-3566</elem>
<elem>BID:70574</elem>
</table>
<table key="refs">
<elem>https://www.imperialviolet.org/2014/10/14/poodle.html</elem>
<elem>https://www.openssl.org/~bodo/ssl-poodle.pdf</elem>
<elem>https://cve.mitre.org/cgi-bin/cvename.cgi?name=CVE-2014-3566</elem>
<elem>https://www.securityfocus.com/bid/70574</elem>
</table>
</table>
</script><script id="ssl-cert" output="Subject: commonName=target&#xa;Subject Alternative Name: DNS:app.example.com&#xa;Issuer: commonName=engage lab CA&#xa;Public Key type: rsa&#xa;Public Key bits: 1024&#xa;Signature Algorithm: ecdsa-with-SHA256&#xa;Not valid before: 2026-12-25T07:15:56&#xa;Not valid after:  2027-03-25T08:15:56&#xa;MD5:   81222f696cb74d38582a85cb9c399442&#xa;SHA-1: 3eef43438e0c525f25af83a225c8b7061183742e"><table key="subject">
<elem key="commonName">target</elem>
</table>
<table key="issuer">
<elem key="commonName">engage lab CA</elem>
</table>
<table key="pubkey">
<elem key="type">rsa</elem>
<elem key="bits">1024</elem>
<elem key="modulus">BB1F2054D6D8EE2701258BB9488D8B4405B5108F908447753E455362F84E201F2158B5BD2EB7E399C24C4D55F74FA1E6802965376B7A9B086F1FF3A969DF6FABB1F73E068BF7FDDAE7ACE56E9E17E1B8D83298B8F922C08BF31E9AE27476DAA5CC95A2FAB20E83C239DD78B8A1E4A1F44EC99C48E3434450C753A824ECC18DC3</elem>
<elem key="exponent">65537</elem>
</table>
<table key="extensions">
<table>
<elem key="name">X509v3 Key Usage</elem>
<elem key="value">Digital Signature, Key Encipherment</elem>
<elem key="critical">true</elem>
</table>
<table>
<elem key="name">X509v3 Extended Key Usage</elem>
<elem key="value">TLS Web Server Authentication</elem>
</table>
<table>
<elem key="name">X509v3 Authority Key Identifier</elem>
<elem key="value">BC:AD:62:2D:E1:7F:0C:47:86:74:81:93:C7:5D:0B:97:53:80:18:07</elem>
</table>
<table>
<elem key="name">X509v3 Subject Alternative Name</elem>
<elem key="value">DNS:app.example.com</elem>
</table>
</table>
<elem key="sig_algo">ecdsa-with-SHA256</elem>
<table key="validity">
<elem key="notBefore">2026-12-25T07:15:56</elem>
<elem key="notAfter">2027-03-25T08:15:56</elem>
</table>
<elem key="md5">81222f696cb74d38582a85cb9c399442</elem>
<elem key="sha1">3eef43438e0c525f25af83a225c8b7061183742e</elem>
<elem key="pem">-&#45;&#45;&#45;&#45;BEGIN CERTIFICATE-&#45;&#45;&#45;&#45;&#xa;MIIB1jCCAXygAwIBAgIUAj+HCr8ZUF98QNF9y6i0JO/Z8NgwCgYIKoZIzj0EAwIw&#xa;GDEWMBQGA1UEAxMNZW5nYWdlIGxhYiBDQTAeFw0yNjEyMjUwNzE1NTZaFw0yNzAz&#xa;MjUwODE1NTZaMBExDzANBgNVBAMTBnRhcmdldDCBnzANBgkqhkiG9w0BAQEFAAOB&#xa;jQAwgYkCgYEAux8gVNbY7icBJYu5SI2LRAW1EI+QhEd1PkVTYvhOIB8hWLW9Lrfj&#xa;mcJMTVX3T6HmgCllN2t6mwhvH/Opad9vq7H3PgaL9/3a56zlbp4X4bjYMpi4+SLA&#xa;i/MemuJ0dtqlzJWi+rIOg8I53Xi4oeSh9E7JnEjjQ0RQx1OoJOzBjcMCAwEAAaNk&#xa;MGIwDgYDVR0PAQH/BAQDAgWgMBMGA1UdJQQMMAoGCCsGAQUFBwMBMB8GA1UdIwQY&#xa;MBaAFLytYi3hfwxHhnSBk8ddC5dTgBgHMBoGA1UdEQQTMBGCD2FwcC5leGFtcGxl&#xa;LmNvbTAKBggqhkjOPQQDAgNIADBFAiEAgV6Pa8lIYRCdYap3TGhPB8nRNNwSf66i&#xa;E0Ikbs5hn2ICICPCxga7QbVMcV8tO/0ZHExpAg5hf4p1/y4pDtnvehjq&#xa;-&#45;&#45;&#45;&#45;END CERTIFICATE-&#45;&#45;&#45;&#45;&#xa;</elem>
</script></port>
<port protocol="tcp" portid="8443"><state state="closed" reason="reset" reason_ttl="64"/><service name="https-alt" method="table" conf="3"/></port>
</ports>
<times srtt="41" rttvar="2829" to="100000"/>
</host>
<runstats><finished time="1798186556" timestr="Fri Dec 25 08:15:56 2026" summary="Nmap done at Fri Dec 25 08:15:56 2026; 1 IP address (1 host up) scanned in 0.28 seconds" elapsed="0.28" exit="success"/><hosts up="1" down="0" total="1"/>
</runstats>
</nmaprun>
