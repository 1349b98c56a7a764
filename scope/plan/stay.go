package plan

// Stay returns the nmap script that keeps the other scripts of a scan on the ports that it was given.
func Stay() (path, script string) { return stayFile, stayScript }
