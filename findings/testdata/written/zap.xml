<?xml version="1.0"?>
<OWASPZAPReport version="2.16.0" generated="Thu, 2 Jan 2020 03:04:05"><site name="https://app.example.com"><alerts>
<alertitem><pluginid>3</pluginid><name>Header missing</name><riskcode>1</riskcode><riskdesc>Low (High)</riskdesc><instances>
<instance><uri>https://app.example.com/</uri><method>GET</method></instance>
<instance><uri>https://app.example.com/a</uri><method>GET</method></instance>
</instances></alertitem></alerts></site></OWASPZAPReport>
