#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Spin finds no fault in the models of the lanes' protocol, and finds the right
# one when a fence or a step is left out. lane.pml says where each of those is.
#
# Packages: model

here=$(realpath -- "$(dirname -- "$0")")
# shellcheck source=selftests/helpers/tap.sh
. "$here/../helpers/tap.sh"
# shellcheck source=selftests/helpers/spin.sh
. "$here/../helpers/spin.sh"

# omit OMISSION PROPERTY [SCENARIO]
omit()
{
	check "${1,,}_breaks_$2" breaks "${@:2}" "$1=1"
}

echo "TAP version 13"
model=$here/lane_settle.pml
optimise=-O1

check messages_survive_a_settlement holds TWO_BUFFERS
omit NO_HEAD_RELEASE intact TWO_BUFFERS
omit NO_HEAD_ACQUIRE intact TWO_BUFFERS
omit NO_KERNEL_HEAD_ACQUIRE intact TWO_BUFFERS
omit NO_STAMP_RELEASE intact TWO_BUFFERS
omit NO_STAMP_ACQUIRE intact TWO_BUFFERS
omit NO_REVOKE_FENCE send_agreed TWO_BUFFERS
omit NO_SEND_FENCE send_agreed TWO_BUFFERS
omit NO_RECEIVE_FENCE none_repeated TWO_BUFFERS
omit NO_RELEASE_FENCE none_leaked TWO_BUFFERS
omit NO_PROGRESS_RELEASE none_lost TWO_BUFFERS
omit NO_PROGRESS_RMB none_lost TWO_BUFFERS
omit NO_HELD_RELEASE reads_finished TWO_BUFFERS
omit NO_KERNEL_HELD_ACQUIRE reads_finished TWO_BUFFERS

check a_restock_survives_a_settlement holds ONE_BUFFER
omit NO_CURSOR_ACQUIRE none_lost ONE_BUFFER
omit NO_HELD_ACQUIRE reads_finished ONE_BUFFER
omit NO_FLOOR_RELEASE reads_finished ONE_BUFFER
omit NO_FLOOR_ACQUIRE reads_finished ONE_BUFFER
omit NO_BEGIN_RELEASE sole_owner ONE_BUFFER
omit NO_BEGIN_FENCE sole_owner ONE_BUFFER
omit NO_COMMIT_RELEASE sole_owner ONE_BUFFER
omit NO_COMMIT_FENCE sole_owner ONE_BUFFER
omit NO_COUNT_ACQUIRE sole_owner ONE_BUFFER
omit NO_VOID sole_owner ONE_BUFFER

check drops_survive_a_settlement holds DROPPING
omit NO_PROGRESS_FIRST none_lost DROPPING
omit NO_RETRACT_FENCE drops_counted DROPPING

check a_receiver_survives_being_lapped holds LAPPING
omit NO_OVERWRITTEN_CHECK intact LAPPING
omit NO_OVERWRITTEN_FENCE intact LAPPING
omit NO_WITHDRAWN_FENCE reads_finished LAPPING
omit NO_RETRACT reads_finished LAPPING

model=$here/lane_wait.pml

check no_wake_up_is_lost holds
omit NO_SEND_FENCE receiver_woken
omit NO_MESSAGE_FENCE receiver_woken
omit NO_SECOND_LOOK receiver_woken
omit NO_RECEIVE_FENCE sender_woken
omit NO_ROOM_FENCE sender_woken
finish
