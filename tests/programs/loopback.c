/* Preloaded into a server that has no option for its address, it keeps that on the loopback one. */
#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind_to_loopback(int fd, const struct sockaddr *address, socklen_t size) __asm__("bind");

int bind_to_loopback(int fd, const struct sockaddr *address, socklen_t size)
{
    struct sockaddr_in four;
    struct sockaddr_in6 six;
    if (address->sa_family == AF_INET) {
        four = *(const struct sockaddr_in *)address;
        four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        address = (const struct sockaddr *)&four;
    } else if (address->sa_family == AF_INET6) {
        six = *(const struct sockaddr_in6 *)address;
        inet_pton(AF_INET6, "::ffff:127.0.0.1", &six.sin6_addr);
        address = (const struct sockaddr *)&six;
    }
    return (int)syscall(SYS_bind, fd, address, size);
}
