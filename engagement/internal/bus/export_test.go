package bus

// Sever drops the connection as a killed process would, with no word to any caller.
func (c *Conn) Sever() { c.nc.Close() }

// Flush returns once NATS has the subscriptions made so far.
func (c *Conn) Flush() { _ = c.nc.Flush() }
