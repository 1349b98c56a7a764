<?xml version="1.0" encoding="UTF-8"?>
<document title="SSLScan Results" version="2.0.7" web="http://github.com/rbsec/sslscan">
 <ssltest host="203.0.113.10" sniname="203.0.113.10" port="443">
  <protocol type="ssl" version="2" enabled="0" />
  <protocol type="ssl" version="3" enabled="0" />
  <protocol type="tls" version="1.0" enabled="1" />
  <protocol type="tls" version="1.1" enabled="1" />
  <protocol type="tls" version="1.2" enabled="1" />
  <protocol type="tls" version="1.3" enabled="0" />
  <renegotiation supported="1" secure="1" />
  <heartbleed sslversion="TLSv1.2" vulnerable="0" />
  <heartbleed sslversion="TLSv1.1" vulnerable="0" />
  <heartbleed sslversion="TLSv1.0" vulnerable="0" />
  <cipher status="preferred" sslversion="TLSv1.2" bits="128" cipher="ECDHE-RSA-AES128-GCM-SHA256" id="0xC02F" strength="strong" curve="P-384" ecdhebits="384" />
  <cipher status="accepted" sslversion="TLSv1.2" bits="128" cipher="AES128-SHA" id="0x002F" strength="acceptable" />
  <cipher status="accepted" sslversion="TLSv1.2" bits="112" cipher="TLS_RSA_WITH_3DES_EDE_CBC_SHA" id="0x000A" strength="medium" />
  <cipher status="accepted" sslversion="TLSv1.2" bits="128" cipher="TLS_RSA_WITH_RC4_128_SHA" id="0x0005" strength="medium" />
  <cipher status="preferred" sslversion="TLSv1.1" bits="128" cipher="AES128-SHA" id="0x002F" strength="acceptable" />
  <cipher status="accepted" sslversion="TLSv1.1" bits="112" cipher="TLS_RSA_WITH_3DES_EDE_CBC_SHA" id="0x000A" strength="medium" />
  <cipher status="accepted" sslversion="TLSv1.1" bits="128" cipher="TLS_RSA_WITH_RC4_128_SHA" id="0x0005" strength="medium" />
  <cipher status="preferred" sslversion="TLSv1.0" bits="128" cipher="AES128-SHA" id="0x002F" strength="acceptable" />
  <cipher status="accepted" sslversion="TLSv1.0" bits="112" cipher="TLS_RSA_WITH_3DES_EDE_CBC_SHA" id="0x000A" strength="medium" />
  <cipher status="accepted" sslversion="TLSv1.0" bits="128" cipher="TLS_RSA_WITH_RC4_128_SHA" id="0x0005" strength="medium" />
  <group sslversion="TLSv1.2" bits="128" name="secp256r1 (NIST P-256)" id="0x0017" />
  <group sslversion="TLSv1.2" bits="192" name="secp384r1 (NIST P-384)" id="0x0018" />
  <group sslversion="TLSv1.2" bits="260" name="secp521r1 (NIST P-521)" id="0x0019" />
  <group sslversion="TLSv1.2" bits="128" name="x25519" id="0x001d" />
 <certificates>
  <certificate type="short">
   <signature-algorithm>ecdsa-with-SHA256</signature-algorithm>
   <pk error="false" type="RSA" bits="1024" />
   <subject><![CDATA[shop]]></subject>
   <altnames><![CDATA[IP Address:203.0.113.10]]></altnames>
   <issuer><![CDATA[engage lab CA]]></issuer>
   <self-signed>false</self-signed>
   <not-valid-before>Dec 31 10:50:31 2026 GMT</not-valid-before>
   <not-valid-after>Mar 31 11:50:31 2027 GMT</not-valid-after>
   <expired>false</expired>
  </certificate>
 </certificates>
 </ssltest>
</document>
