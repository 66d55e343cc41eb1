package wire

import "fmt"

// ID is a method's class and number. The ID of a method without arguments is also that Method.
type ID uint32

const (
	classConnection = 10
	classChannel    = 20
	classAccess     = 30
	classExchange   = 40
	classQueue      = 50
	classBasic      = 60
	classConfirm    = 85
	classTx         = 90
)

// The methods without arguments.
const (
	ConnectionCloseOk        ID = classConnection<<16 | 51
	ConnectionUnblocked      ID = classConnection<<16 | 61
	ConnectionUpdateSecretOk ID = classConnection<<16 | 71
	ChannelCloseOk           ID = classChannel<<16 | 41
	ExchangeDeclareOk        ID = classExchange<<16 | 11
	ExchangeDeleteOk         ID = classExchange<<16 | 21
	ExchangeBindOk           ID = classExchange<<16 | 31
	ExchangeUnbindOk         ID = classExchange<<16 | 51
	QueueBindOk              ID = classQueue<<16 | 21
	QueueUnbindOk            ID = classQueue<<16 | 51
	BasicQosOk               ID = classBasic<<16 | 11
	BasicRecoverOk           ID = classBasic<<16 | 111
	ConfirmSelectOk          ID = classConfirm<<16 | 11
	TxSelect                 ID = classTx<<16 | 10
	TxSelectOk               ID = classTx<<16 | 11
	TxCommit                 ID = classTx<<16 | 20
	TxCommitOk               ID = classTx<<16 | 21
	TxRollback               ID = classTx<<16 | 30
	TxRollbackOk             ID = classTx<<16 | 31
)

// methods has the name of every method and, for those with arguments, a way to make one.
var methods = map[ID]struct {
	name  string
	blank func() Method
}{
	classConnection<<16 | 10: {"connection.start", blank[ConnectionStart]},
	classConnection<<16 | 11: {"connection.start-ok", blank[ConnectionStartOk]},
	classConnection<<16 | 30: {"connection.tune", blank[ConnectionTune]},
	classConnection<<16 | 31: {"connection.tune-ok", blank[ConnectionTuneOk]},
	classConnection<<16 | 40: {"connection.open", blank[ConnectionOpen]},
	classConnection<<16 | 41: {"connection.open-ok", blank[ConnectionOpenOk]},
	classConnection<<16 | 50: {"connection.close", blank[ConnectionClose]},
	ConnectionCloseOk:        {"connection.close-ok", nil},
	classConnection<<16 | 60: {"connection.blocked", blank[ConnectionBlocked]},
	ConnectionUnblocked:      {"connection.unblocked", nil},
	classConnection<<16 | 70: {"connection.update-secret", blank[ConnectionUpdateSecret]},
	ConnectionUpdateSecretOk: {"connection.update-secret-ok", nil},
	classChannel<<16 | 10:    {"channel.open", blank[ChannelOpen]},
	classChannel<<16 | 11:    {"channel.open-ok", blank[ChannelOpenOk]},
	classChannel<<16 | 20:    {"channel.flow", blank[ChannelFlow]},
	classChannel<<16 | 21:    {"channel.flow-ok", blank[ChannelFlowOk]},
	classChannel<<16 | 40:    {"channel.close", blank[ChannelClose]},
	ChannelCloseOk:           {"channel.close-ok", nil},
	classAccess<<16 | 10:     {"access.request", blank[AccessRequest]},
	classAccess<<16 | 11:     {"access.request-ok", blank[AccessRequestOk]},
	classExchange<<16 | 10:   {"exchange.declare", blank[ExchangeDeclare]},
	ExchangeDeclareOk:        {"exchange.declare-ok", nil},
	classExchange<<16 | 20:   {"exchange.delete", blank[ExchangeDelete]},
	ExchangeDeleteOk:         {"exchange.delete-ok", nil},
	classExchange<<16 | 30:   {"exchange.bind", blank[ExchangeBind]},
	ExchangeBindOk:           {"exchange.bind-ok", nil},
	classExchange<<16 | 40:   {"exchange.unbind", blank[ExchangeUnbind]},
	ExchangeUnbindOk:         {"exchange.unbind-ok", nil},
	classQueue<<16 | 10:      {"queue.declare", blank[QueueDeclare]},
	classQueue<<16 | 11:      {"queue.declare-ok", blank[QueueDeclareOk]},
	classQueue<<16 | 20:      {"queue.bind", blank[QueueBind]},
	QueueBindOk:              {"queue.bind-ok", nil},
	classQueue<<16 | 30:      {"queue.purge", blank[QueuePurge]},
	classQueue<<16 | 31:      {"queue.purge-ok", blank[QueuePurgeOk]},
	classQueue<<16 | 40:      {"queue.delete", blank[QueueDelete]},
	classQueue<<16 | 41:      {"queue.delete-ok", blank[QueueDeleteOk]},
	classQueue<<16 | 50:      {"queue.unbind", blank[QueueUnbind]},
	QueueUnbindOk:            {"queue.unbind-ok", nil},
	classBasic<<16 | 10:      {"basic.qos", blank[BasicQos]},
	BasicQosOk:               {"basic.qos-ok", nil},
	classBasic<<16 | 20:      {"basic.consume", blank[BasicConsume]},
	classBasic<<16 | 21:      {"basic.consume-ok", blank[BasicConsumeOk]},
	classBasic<<16 | 30:      {"basic.cancel", blank[BasicCancel]},
	classBasic<<16 | 31:      {"basic.cancel-ok", blank[BasicCancelOk]},
	classBasic<<16 | 40:      {"basic.publish", blank[BasicPublish]},
	classBasic<<16 | 50:      {"basic.return", blank[BasicReturn]},
	classBasic<<16 | 60:      {"basic.deliver", blank[BasicDeliver]},
	classBasic<<16 | 70:      {"basic.get", blank[BasicGet]},
	classBasic<<16 | 71:      {"basic.get-ok", blank[BasicGetOk]},
	classBasic<<16 | 72:      {"basic.get-empty", blank[BasicGetEmpty]},
	classBasic<<16 | 80:      {"basic.ack", blank[BasicAck]},
	classBasic<<16 | 90:      {"basic.reject", blank[BasicReject]},
	classBasic<<16 | 100:     {"basic.recover-async", blank[BasicRecoverAsync]},
	classBasic<<16 | 110:     {"basic.recover", blank[BasicRecover]},
	BasicRecoverOk:           {"basic.recover-ok", nil},
	classBasic<<16 | 120:     {"basic.nack", blank[BasicNack]},
	classConfirm<<16 | 10:    {"confirm.select", blank[ConfirmSelect]},
	ConfirmSelectOk:          {"confirm.select-ok", nil},
	TxSelect:                 {"tx.select", nil},
	TxSelectOk:               {"tx.select-ok", nil},
	TxCommit:                 {"tx.commit", nil},
	TxCommitOk:               {"tx.commit-ok", nil},
	TxRollback:               {"tx.rollback", nil},
	TxRollbackOk:             {"tx.rollback-ok", nil},
}

func blank[T any, M interface {
	*T
	Method
}]() Method {
	return M(new(T))
}

func (id ID) id() ID     { return id }
func (ID) fields(*coder) {}

// String returns the method's name in the specification.
func (id ID) String() string {
	if m, ok := methods[id]; ok {
		return m.name
	}
	return fmt.Sprintf("method %d of class %d", uint16(id), id>>16)
}
