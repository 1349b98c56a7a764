<?xml version="1.0"?>
<!DOCTYPE issues [
<!ELEMENT issues (issue*)>
<!ATTLIST issues burpVersion CDATA "">
]>
<issues burpVersion="2024.1" exportTime="Thu Jan 02 03:04:05 UTC 2020">
<issue><type>7</type><name>Cleartext password</name><host ip="192.0.2.7">http://app.example.com</host>
<path><![CDATA[/login]]></path><location><![CDATA[/login [pw parameter]]]></location><severity>High</severity><confidence>Certain</confidence>
<requestresponse><request method="GET" base64="true"><![CDATA[R0VUIC9sb2dpbiBIVFRQLzEuMQ0KDQo=]]></request>
<response base64="true"><![CDATA[SFRUUC8xLjEgMjAwIE9LDQoNCldlbGNvbWUA/w==]]></response></requestresponse></issue>
</issues>
