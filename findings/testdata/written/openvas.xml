<report id="r"><report id="r"><scan_run_status>Done</scan_run_status><scan_start>2020-01-02T03:04:05Z</scan_start><results>
<result id="a"><name>Flaw</name><host>192.0.2.7<hostname>app.example.com</hostname></host><port>22/tcp</port>
<detection><result id="c"><details/></result></detection>
<nvt oid="1.2.3"><name>Flaw</name><refs><ref type="cve" id="CVE-2099-0001"/></refs></nvt><threat>High</threat><severity>10.0</severity></result>
<result id="b"><name>Timestamps</name><host>192.0.2.7</host><port>general/tcp</port>
<nvt oid="1.2.4"><name>Timestamps</name></nvt><threat>Low</threat><severity>2.6</severity></result>
</results></report></report>
