#include "cli/sources/outside/channel.h"

#include <errno.h>
#include <sys/socket.h>

enum {
    RECEIVE_SIZE = 256 * 1024
};

void channel_deinit(struct channel *channel)
{
    close(channel->socket);
    free(channel->out.bytes);
    free(channel->in.bytes);
}

static uint8_t *room_for(struct byte_queue *queue, size_t size)
{
    if (queue->start && queue->start >= queue->end / 2) {
        /* Messages stay aligned. */
        size_t dropped = queue->start & ~(size_t)7;
        memmove(queue->bytes, queue->bytes + dropped, queue->end - dropped);
        queue->start -= dropped;
        queue->end -= dropped;
    }
    queue->bytes = grow_array(queue->bytes, &queue->capacity, queue->end + size, 1);
    return queue->bytes + queue->end;
}

static size_t span_of(const struct message *message)
{
    return sizeof *message + ((message->size + (size_t)7) & ~(size_t)7);
}

void channel_put(struct channel *channel, struct message message, const void *payload)
{
    uint8_t *room = room_for(&channel->out, span_of(&message));
    memcpy(room, &message, sizeof message);
    if (message.size)
        memcpy(room + sizeof message, payload, message.size);
    channel->out.end += span_of(&message);
}

size_t channel_send(struct channel *channel)
{
    struct byte_queue *out = &channel->out;
    if (out->start == out->end)
        return 0;
    ssize_t sent =
        send(channel->socket, out->bytes + out->start, out->end - out->start, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0)
        out->start += (size_t)sent;
    else if (errno != EAGAIN && errno != EINTR)
        out->start = out->end;
    return out->end - out->start;
}

bool channel_receive(struct channel *channel)
{
    ssize_t size = recv(channel->socket, room_for(&channel->in, RECEIVE_SIZE), RECEIVE_SIZE, MSG_DONTWAIT);
    if (size > 0)
        channel->in.end += (size_t)size;
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        channel->is_closed = true;
    return size > 0;
}

const void *channel_next(struct channel *channel, struct message *message)
{
    struct byte_queue *in = &channel->in;
    if (in->end - in->start < sizeof *message)
        return NULL;
    const uint8_t *next = in->bytes + in->start;
    memcpy(message, next, sizeof *message);
    if (in->end - in->start < span_of(message))
        return NULL;
    in->start += span_of(message);
    return next + sizeof *message;
}
