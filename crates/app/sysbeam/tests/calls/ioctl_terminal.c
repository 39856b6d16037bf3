#include "check.h"
#include <asm/ioctls.h>
#include <asm/termbits.h>

int main(void)
{
	int terminal = posix_openpt(O_RDWR | O_NOCTTY), number = 0;
	unsigned short window[] = { 24, 80, 1, 2 };
	struct termios settings = {};

	CHECK(ioctl, (-1, TCSETS2, UNMAPPED), "ioctl(-1, TCSETS2, " UNMAPPED_TEXT ")");
	CHECK(ioctl, (-1, TCSETSW, &settings),
	      "ioctl(-1, SNDCTL_TMR_STOP or TCSETSW, {c_iflag=, c_oflag=NL0|CR0|TAB0|BS0|VT0|FF0|, c_cflag=B0|CS5|, c_lflag=, ...})");
	CHECK(ioctl, (terminal, TCGETS, &settings),
	      "ioctl(%d, TCGETS, {c_iflag=ICRNL|IXON, c_oflag=NL0|CR0|TAB0|BS0|VT0|FF0|OPOST|ONLCR, c_cflag=B38400|CS8|CREAD, "
	      "c_lflag=ISIG|ICANON|ECHO|ECHOE|ECHOK|IEXTEN|ECHOCTL|ECHOKE, ...})", terminal);
	settings = (struct termios){ IXON | 1 << 20, XTABS | OPOST, B9600 | B300 << IBSHIFT | CS7 | CLOCAL, 1 << 30 };
	CHECK(ioctl, (-1, TIOCSLCKTRMIOS, &settings),
	      "ioctl(-1, TIOCSLCKTRMIOS, {c_iflag=IXON|0x100000, c_oflag=NL0|CR0|XTABS|BS0|VT0|FF0|OPOST, "
	      "c_cflag=B9600|B300<<IBSHIFT|CS7|CLOCAL, c_lflag=0x40000000, ...})");
	CHECK(ioctl, (-1, TCGETS, &settings), "ioctl(-1, TCGETS, %p)", &settings);
	CHECK(ioctl, (terminal, TCGETS, NULL), "ioctl(%d, TCGETS, NULL)", terminal);
	CHECK(ioctl, (terminal, TIOCSWINSZ, window), "ioctl(%d, TIOCSWINSZ, {ws_row=24, ws_col=80, ws_xpixel=1, ws_ypixel=2})", terminal);
	CHECK(ioctl, (terminal, TIOCGWINSZ, window), "ioctl(%d, TIOCGWINSZ, {ws_row=24, ws_col=80, ws_xpixel=1, ws_ypixel=2})", terminal);
	CHECK(ioctl, (terminal, TIOCSPTLCK, &number), "ioctl(%d, TIOCSPTLCK, [0])", terminal);
	CHECK(ioctl, (terminal, TIOCGPTN, &number), "ioctl(%d, TIOCGPTN, [%d])", terminal, number);
	CHECK(ioctl, (terminal, FIONREAD, &number), "ioctl(%d, FIONREAD, [0])", terminal);
	CHECK(ioctl, (terminal, TIOCGPGRP, &number), "ioctl(%d, TIOCGPGRP, [0])", terminal);
	CHECK(ioctl, (terminal, FIOCLEX, 5), "ioctl(%d, FIOCLEX)", terminal);
	CHECK(ioctl, (terminal, TCFLSH, TCIOFLUSH), "ioctl(%d, TCFLSH, TCIOFLUSH)", terminal);
	CHECK(ioctl, (-1, TCXONC, 9), "ioctl(-1, TCXONC, 0x9 /* TC??? */)");
	CHECK(ioctl, (-1, TIOCMBIS, &(int){ 6 }), "ioctl(-1, TIOCMBIS, [TIOCM_DTR|TIOCM_RTS])");
	CHECK(ioctl, (-1, 0xdead00000000 | FIONBIO, &(int){ 1 }), "ioctl(-1, FIONBIO, [1])");
	CHECK(ioctl, (-1, 0x1234, 0), "ioctl(-1, _IOC(_IOC_NONE, 0x12, 0x34, 0), 0)");
	CHECK(ioctl, (-1, 0xc0deadbe, 5), "ioctl(-1, _IOC(_IOC_READ|_IOC_WRITE, 0xad, 0xbe, 0xde), 0x5)");
}
