/* The forwarding loop: one thread for every port of every switch in this process.
 * It sleeps only in epoll_wait. Python opens and closes the sockets. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "switch.h"

enum { PORTS = 512, BATCH = 32, MAX_FRAME = 9216, VLAN_TAG = 4, MACS_SIZE = 2 * ETH_ALEN };

struct port {
  struct device *device;
  int socket;
  u32 number;
  u64 received, sent, oversize, send_drops;
};

/* One switch. */
struct device {
  struct state *state; /* none until it has a program */
  u64 started;
  struct port *ports[PORTS];
};

struct inbox_slot {
  struct iovec vector;
  struct sockaddr_ll origin;
  _Alignas(struct cmsghdr) u8 control[CMSG_SPACE(sizeof(struct tpacket_auxdata))];
  u8 bytes[VLAN_TAG + MAX_FRAME];
};

struct outbox {
  struct sink sink;
  struct device *device;
  size_t count, bytes_used;
  struct port *ports[BATCH];
  struct iovec frames[BATCH];
  u8 bytes[BATCH * MAX_FRAME];
};

struct loop {
  int epoll;
  /* `busy` guards devices and ports. Everyone passes `turnstile` to get it, so that a saturated
   * loop cannot take it back before a waiting caller has had its turn. */
  pthread_mutex_t busy, turnstile;
  /* Events name a socket and not a port, which may be gone by the time that they are handled. */
  struct port **port_of_socket;
  size_t socket_limit;
  struct mmsghdr messages[BATCH];
  struct inbox_slot inbox[BATCH];
  struct outbox outbox;
};

static void enter(struct loop *loop) {
  pthread_mutex_lock(&loop->turnstile);
  pthread_mutex_lock(&loop->busy);
  pthread_mutex_unlock(&loop->turnstile);
}

static void leave(struct loop *loop) { pthread_mutex_unlock(&loop->busy); }

static u64 microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000ull + now.tv_nsec / 1000;
}

/* A frame that the port will not take now is dropped, and the next one is tried. */
static void send_all(struct port *port, struct mmsghdr *messages, size_t count) {
  for (size_t done = 0; done < count;) {
    int sent = sendmmsg(port->socket, messages + done, count - done, MSG_DONTWAIT);
    if (sent > 0) {
      port->sent += sent;
      done += sent;
    } else {
      port->send_drops++;
      done++;
    }
  }
}

/* One system call for each port, with its frames in their order. */
static void flush(struct outbox *outbox) {
  for (size_t first = 0; first < outbox->count; first++) {
    struct port *port = outbox->ports[first];
    if (!port) continue;
    struct mmsghdr messages[BATCH];
    size_t count = 0;
    for (size_t i = first; i < outbox->count; i++) {
      if (outbox->ports[i] != port) continue;
      messages[count++].msg_hdr = (struct msghdr){.msg_iov = &outbox->frames[i], .msg_iovlen = 1};
      outbox->ports[i] = NULL;
    }
    send_all(port, messages, count);
  }
  outbox->count = outbox->bytes_used = 0;
}

static void queue_frame(struct sink *sink, u32 number, struct message frame) {
  struct outbox *outbox = (struct outbox *)sink;
  struct port *port = number < PORTS ? outbox->device->ports[number] : NULL;
  size_t length = frame.head_length + frame.body_length;
  if (!port) return;
  if (length > sizeof outbox->bytes) {
    port->send_drops++;
    return;
  }
  if (outbox->count == BATCH || length > sizeof outbox->bytes - outbox->bytes_used) flush(outbox);
  u8 *bytes = outbox->bytes + outbox->bytes_used;
  copy_message(bytes, frame);
  outbox->bytes_used += length;
  outbox->ports[outbox->count] = port;
  outbox->frames[outbox->count++] = (struct iovec){bytes, length};
}

static void reset_slot(struct loop *loop, size_t i) {
  struct inbox_slot *slot = &loop->inbox[i];
  slot->vector = (struct iovec){slot->bytes + VLAN_TAG, MAX_FRAME};
  loop->messages[i].msg_hdr = (struct msghdr){
      .msg_name = &slot->origin,
      .msg_namelen = sizeof slot->origin,
      .msg_iov = &slot->vector,
      .msg_iovlen = 1,
      .msg_control = slot->control,
      .msg_controllen = sizeof slot->control,
  };
}

/* The kernel takes the outer VLAN tag off a frame, and reports it on the side. */
static struct iovec restore_vlan_tag(struct inbox_slot *slot, struct mmsghdr *message) {
  struct iovec frame = {slot->bytes + VLAN_TAG, message->msg_len};
  struct cmsghdr *control = CMSG_FIRSTHDR(&message->msg_hdr);
  if (!control || control->cmsg_type != PACKET_AUXDATA || frame.iov_len < MACS_SIZE) return frame;
  const struct tpacket_auxdata *extra = (const void *)CMSG_DATA(control);
  if (!(extra->tp_status & TP_STATUS_VLAN_VALID)) return frame;
  int has_type = extra->tp_status & TP_STATUS_VLAN_TPID_VALID;
  uint16_t tag[] = {htons(has_type ? extra->tp_vlan_tpid : ETH_P_8021Q), htons(extra->tp_vlan_tci)};
  memmove(slot->bytes, slot->bytes + VLAN_TAG, MACS_SIZE);
  memcpy(slot->bytes + MACS_SIZE, tag, VLAN_TAG);
  return (struct iovec){slot->bytes, frame.iov_len + VLAN_TAG};
}

static void forward_batch(struct loop *loop, struct port *port) {
  /* A failed read also clears the error, such as ENETDOWN, that woke the loop. */
  int count = recvmmsg(port->socket, loop->messages, BATCH, MSG_DONTWAIT, NULL);
  struct device *device = loop->outbox.device = port->device;
  struct state *state = device->state;
  if (state) pthread_mutex_lock(&state->lock);
  for (int i = 0; i < count; i++) {
    if (loop->inbox[i].origin.sll_pkttype == PACKET_OUTGOING) {
      /* Someone else sent this out of the port, and the kernel is too old to filter it. */
    } else if (loop->messages[i].msg_hdr.msg_flags & MSG_TRUNC) {
      port->oversize++;
    } else {
      struct iovec frame = restore_vlan_tag(&loop->inbox[i], &loop->messages[i]);
      port->received++;
      if (state)
        state->process(state, frame.iov_base, frame.iov_len, port->number,
                       microseconds() - device->started, &loop->outbox.sink);
    }
    reset_slot(loop, i);
  }
  if (state) pthread_mutex_unlock(&state->lock);
  flush(&loop->outbox);
}

static void *run(void *argument) {
  struct loop *loop = argument;
  pthread_setname_np(pthread_self(), "forwarding");
  for (;;) {
    struct epoll_event events[64];
    int count = epoll_wait(loop->epoll, events, 64, -1);
    if (count < 0 && errno != EINTR) abort();
    for (int i = 0; i < count; i++) {
      enter(loop);
      struct port *port = loop->port_of_socket[events[i].data.fd];
      if (port) forward_batch(loop, port);
      leave(loop);
    }
  }
  return NULL;
}

static int start_thread(struct loop *loop) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 8 << 20);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  sigset_t all, before; /* signals are for Python's thread */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  int error = pthread_create(&thread, &attributes, run, loop);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return error;
}

/* The loop runs until the process ends. */
struct loop *loop_start(void) {
  struct loop *loop = calloc(1, sizeof *loop);
  if (!loop) return NULL;
  pthread_mutex_init(&loop->busy, NULL);
  pthread_mutex_init(&loop->turnstile, NULL);
  loop->outbox.sink.send = queue_frame;
  for (size_t i = 0; i < BATCH; i++) reset_slot(loop, i);
  loop->epoll = epoll_create1(EPOLL_CLOEXEC);
  if (loop->epoll >= 0 && start_thread(loop) == 0) return loop;
  if (loop->epoll >= 0) close(loop->epoll);
  free(loop);
  return NULL;
}

struct device *loop_add_device(void) {
  struct device *device = calloc(1, sizeof *device);
  if (device) device->started = microseconds();
  return device;
}

static int make_room_for_socket(struct loop *loop, size_t socket) {
  if (socket < loop->socket_limit) return 1;
  size_t limit = 2 * socket + 1;
  struct port **grown = realloc(loop->port_of_socket, limit * sizeof *grown);
  if (!grown) return 0;
  memset(grown + loop->socket_limit, 0, (limit - loop->socket_limit) * sizeof *grown);
  loop->port_of_socket = grown;
  loop->socket_limit = limit;
  return 1;
}

/* Returns 0, or an errno. */
int loop_add_port(struct loop *loop, struct device *device, u32 number, int socket) {
  struct port *port = malloc(sizeof *port);
  struct epoll_event event = {.events = EPOLLIN, .data.fd = socket};
  int error = 0;
  enter(loop);
  if (!port || !make_room_for_socket(loop, socket)) {
    error = ENOMEM;
  } else if (epoll_ctl(loop->epoll, EPOLL_CTL_ADD, socket, &event) < 0) {
    error = errno;
  } else {
    *port = (struct port){.device = device, .socket = socket, .number = number};
    device->ports[number] = loop->port_of_socket[socket] = port;
  }
  leave(loop);
  if (error) free(port);
  return error;
}

/* When this returns, the loop is done with the device's earlier state. */
void loop_set_state(struct loop *loop, struct device *device, struct state *state) {
  enter(loop);
  device->state = state;
  leave(loop);
}

void loop_read_counts(struct loop *loop, struct device *device, u32 number, u64 counts[4]) {
  enter(loop);
  const struct port *port = device->ports[number];
  u64 copy[] = {port->received, port->sent, port->oversize, port->send_drops};
  memcpy(counts, copy, sizeof copy);
  leave(loop);
}

/* When this returns, the loop is done with the device's sockets and state. */
void loop_remove_device(struct loop *loop, struct device *device) {
  enter(loop);
  for (size_t number = 0; number < PORTS; number++) {
    struct port *port = device->ports[number];
    if (!port) continue;
    epoll_ctl(loop->epoll, EPOLL_CTL_DEL, port->socket, NULL);
    loop->port_of_socket[port->socket] = NULL;
    free(port);
  }
  leave(loop);
  free(device);
}
