// Package wake rouses a goroutine without waiting for it.
package wake

// Signal fills a channel that has room for one value. It returns false if that was full already, in
// which case the receiver is about to wake anyway.
func Signal(c chan<- struct{}) bool {
	select {
	case c <- struct{}{}:
		return true
	default:
		return false
	}
}
