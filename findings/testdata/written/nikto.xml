<?xml version="1.0" ?>
<niktoscan><scandetails targetip="192.0.2.7" targethostname="app.example.com" targetport="80" starttime="2020-01-02 03:04:05">
<item id="9" method="GET"><description><![CDATA[/old/: This might be interesting.]]></description><uri><![CDATA[/old/]]></uri></item>
</scandetails></niktoscan>
