package formats

import "slices"

// A format is one way in which a scanner writes its results.
type format struct {
	name    string
	matches func(*sample) bool
	read    func(*parser) error
}

// registry holds every format. The first that matches reads the file.
var registry = []format{
	{"nmap", xmlRoot("nmaprun"), readNmap}, // and masscan's imitation of it
	{"nessus", xmlRoot("NessusClientData_v2"), readNessus},
	{"openvas", isOpenVAS, readOpenVAS},
	{"burp", isBurp, readBurp},
	{"zap", xmlRoot("OWASPZAPReport"), readZAPXML},
	{"nikto", xmlRoot("niktoscan", "niktoscans"), readNiktoXML},
	{"sslscan", isSSLScan, readSSLScan},
	{"whatweb", isWhatWebXML, readWhatWebXML},

	{"engage", isExport, readExport},
	{"sarif", isSARIF, readSARIF},
	{"zap", jsonKeys("@generated|@version", "site"), readZAPJSON},
	{"sslyze", jsonKeys("server_scan_results"), readSSLyze},
	{"ssh-audit", jsonKeys("banner", "kex|fingerprints"), readSSHAudit},
	{"testssl", jsonKeys("Invocation", "scanResult|startTime"), readTestSSLPretty},
	{"testssl", jsonKeys("id", "severity", "finding", "ip"), readTestSSLFlat},
	{"nikto", jsonKeys("host", "ip", "port", "vulnerabilities"), readNiktoJSON},
	{"ffuf", jsonKeys("commandline", "results"), readFfufJSON},
	{"ffuf", jsonKeys("input", "position", "status", "url"), readFfufLines},
	{"whatweb", jsonKeys("target", "plugins"), readWhatWebJSON},
	{"wafw00f", jsonKeys("url", "detected", "firewall"), readWafw00fJSON},
	{"httpx", jsonKeys("url|input", "failed|status-code|webserver"), readHTTPX},
	{"masscan", jsonKeys("ip", "ports|rec_type"), readMasscanJSON},
	{"nuclei", isNuclei, readNuclei},
	{"naabu", jsonKeys("ip", "port", "timestamp|host"), readNaabu},

	{"nessus", csvColumns("Plugin ID", "Risk", "Host", "Name"), readNessusCSV},
	{"openvas", csvColumns("IP", "NVT Name", "NVT OID"), readOpenVASCSV},
	{"testssl", csvColumns("id", "fqdn/ip", "severity", "finding"), readTestSSLCSV},
	{"sqlmap", csvColumns("Target URL", "Place", "Parameter"), readSQLMapCSV},
	{"ffuf", csvColumns("url", "redirectlocation", "status_code"), readFfufCSV},
	{"wafw00f", csvColumns("url", "detected", "firewall"), readWafw00fCSV},

	{"masscan", textLine(masscanMark), readMasscanText},
	{"nmap", textLine(nmapGrepableMark), readNmapGrepable},
	{"nmap", textLine(nmapNormalMark), readNmapNormal},
	{"nikto", textLine(niktoMark), readNiktoText},
	{"nikto", textLine(niktoCSVMark), readNiktoCSV},
	{"sqlmap", textLine(sqlmapMark), readSQLMapLog},
	{"dirb", textLine(dirbMark), readDirb},
	{"gobuster", textLine(gobusterMark), readGobuster},
	{"whatweb", textLine(whatwebMark), readWhatWebText},
	{"wafw00f", textLine(wafw00fMark), readWafw00fText},
}

// Names lists the formats that [Read] knows, in alphabetical order.
func Names() []string {
	var names []string
	for _, f := range registry {
		names = append(names, f.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
